# What runs inside the programs that are measured. A sanitizer has its own malloc, which has to come first.
if(NOT THIMBLE_SANITIZE)
  include(in_process.cmake)
endif()
if(NOT THIMBLE_BUILD_PROGRAMS)
  return()
endif()

# The tools themselves.
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(READ report/page.css page_style)
file(READ report/page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.js)
configure_file(report/page_assets.h.in generated/heap/report/page_assets.h @ONLY)

file(GLOB sources CONFIGURE_DEPENDS attach/*.cpp export/*.cpp ledger/*.cpp ltrace/*.cpp proc/*.cpp profile/*.cpp
                                    report/*.cpp run/*.cpp watch/*.cpp)
add_library(thimble_heap STATIC ${sources} core/record_space.cpp)
target_include_directories(thimble_heap PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(thimble_heap SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(thimble_heap PUBLIC thimble_report PRIVATE thimble_elf PkgConfig::libdw nlohmann_json::nlohmann_json
                                                                 ZLIB::ZLIB ${IBERTY_LIBRARY} Threads::Threads)

# The route by which the Python module measures its own process.
file(GLOB self_sources CONFIGURE_DEPENDS self/*.cpp)
add_library(thimble_heap_self STATIC EXCLUDE_FROM_ALL ${self_sources} core/hooks.cpp core/range_set.cpp)
target_link_libraries(thimble_heap_self PUBLIC thimble_heap)
# own_slots.cpp relies on a tail call.
target_compile_options(thimble_heap_self PRIVATE -O2)
