pkg_check_modules(fetch_libraries REQUIRED IMPORTED_TARGET libcurl libcrypto)

thimble_program(thimble_fetch libexec/thimble/thimble-fetch main.cpp)
target_link_libraries(thimble_fetch PRIVATE PkgConfig::fetch_libraries)
target_compile_definitions(thimble_fetch PRIVATE THIMBLE_VERSION="${PROJECT_VERSION}")
