find_package(nlohmann_json REQUIRED)

thimble_tests(cli system test_graph test_encode_picture test_onnx_writer test_yolo_model nlohmann_json::nlohmann_json)
add_dependencies(cli_tests thimble_cli thimble_cow thimble_fetch)
target_compile_definitions(cli_tests PRIVATE THIMBLE_PROGRAM="$<TARGET_FILE:thimble_cli>"
                           THIMBLE_FETCH_PROGRAM="$<TARGET_FILE:thimble_fetch>")
add_subdirectory(plates)
add_subdirectory(whole)
