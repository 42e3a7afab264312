find_package(nlohmann_json REQUIRED)

set(parsers thimble_tasks thimble_server_intake thimble_elf thimble_heap test_yolo_model nlohmann_json::nlohmann_json)
foreach(name tiff webp)
  if(TARGET thimble_codec_${name})
    list(APPEND parsers thimble_codec_${name})
    string(TOUPPER THIMBLE_HAS_${name} definition)
    add_compile_definitions(${definition})
  endif()
endforeach()
thimble_tests(fuzz unit ${parsers})

add_executable(write_detectors driver/write_detectors.cpp)
target_link_libraries(write_detectors PRIVATE test_onnx_writer test_yolo_model)

# scripts/checks/fuzz builds and runs the fuzzer. Other builds only compile its entry points.
if(THIMBLE_SANITIZE MATCHES "fuzzer")
  file(GLOB targets CONFIGURE_DEPENDS *targets.cpp)
  add_executable(fuzzer driver/fuzzer.cpp ${targets})
  target_link_libraries(fuzzer PRIVATE ${parsers})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # The kernels parse nothing, and instrumenting them all would take minutes.
  target_compile_options(thimble_kernels PRIVATE -fno-sanitize=all)
else()
  add_library(fuzzer OBJECT driver/fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE test_support)
endif()
