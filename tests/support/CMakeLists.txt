# Helpers that thimble_tests() links into every test program.
add_library(test_support STATIC run_program.cpp source_folder.cpp temporary_folder.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC thimble_base)
target_compile_options(test_support PRIVATE -O0)
set_source_files_properties(source_folder.cpp PROPERTIES
                            COMPILE_DEFINITIONS "THIMBLE_SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\"")

add_library(test_onnx_writer STATIC onnx_writer.cpp)
target_link_libraries(test_onnx_writer PUBLIC test_support thimble_onnx)
target_compile_options(test_onnx_writer PRIVATE -O0)

add_library(test_yolo_model STATIC yolo_model.cpp)
target_link_libraries(test_yolo_model PUBLIC test_graph)
target_compile_options(test_yolo_model PRIVATE -O0)

add_library(test_encode_picture STATIC encode_picture.cpp)
target_link_libraries(test_encode_picture PUBLIC test_support thimble_media)

add_library(test_graph STATIC test_graph.cpp)
target_link_libraries(test_graph PUBLIC test_support thimble_ops)

add_library(test_emulated_sets STATIC emulated_sets.cpp)
target_link_libraries(test_emulated_sets PUBLIC test_support thimble_kernels)
