# These replace malloc, as the sanitizers do, and run real models on hundreds of pictures.
if(NOT THIMBLE_SANITIZE)
  find_package(nlohmann_json REQUIRED)
  thimble_tests(api_system system thimble_api test_onnx_writer test_yolo_model nlohmann_json::nlohmann_json)
endif()
