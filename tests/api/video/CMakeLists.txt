if(TARGET thimble_ffmpeg AND NOT THIMBLE_SANITIZE)
  find_package(nlohmann_json REQUIRED)
  thimble_tests(api_video system thimble::thimble nlohmann_json::nlohmann_json)
  add_dependencies(api_video_tests thimble_cli thimble_plates)
  target_compile_definitions(api_video_tests PRIVATE THIMBLE_PROGRAM="$<TARGET_FILE:thimble_cli>")
  # Users' designated initialisers must not warn either.
  target_compile_options(api_video_tests PRIVATE -Wmissing-field-initializers)
endif()
