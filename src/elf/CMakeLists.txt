pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(LIBZSTD REQUIRED IMPORTED_TARGET libzstd)
find_package(ZLIB REQUIRED)

thimble_part(elf thimble_base thimble_report)
target_link_libraries(thimble_elf PRIVATE PkgConfig::LIBDW PkgConfig::LIBZSTD ZLIB::ZLIB)
