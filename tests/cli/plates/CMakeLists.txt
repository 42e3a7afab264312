thimble_tests(plates system thimble::thimble thimble_media test_encode_picture nlohmann_json::nlohmann_json)
add_dependencies(plates_tests thimble_cli thimble_plates)
target_compile_definitions(plates_tests PRIVATE THIMBLE_PROGRAM="$<TARGET_FILE:thimble_cli>")
