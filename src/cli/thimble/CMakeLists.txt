# The lean program, the full one and the static one; see edition.h.
file(GLOB sources CONFIGURE_DEPENDS ../bench/*.cpp ../classify/*.cpp ../detect/*.cpp ../pack/*.cpp ../plan/*.cpp ../run/*.cpp)
add_library(thimble_commands STATIC ${sources} static_twin.cpp)
target_link_libraries(thimble_commands PUBLIC thimble_command_parts)

add_library(thimble_main OBJECT main.cpp)
target_link_libraries(thimble_main PUBLIC thimble_commands)
target_compile_definitions(thimble_main PRIVATE THIMBLE_VERSION="${PROJECT_VERSION}")

thimble_program(thimble_cli thimble edition_lean.cpp)
thimble_program(thimble_full libexec/thimble/thimble-full edition_full.cpp)
target_link_libraries(thimble_cli PRIVATE thimble_main)
target_link_libraries(thimble_full PRIVATE thimble_main)
add_dependencies(thimble_cli thimble_full)
thimble_loads_plugins(thimble_full)

include(CheckLinkerFlag)
check_linker_flag(CXX -static-pie THIMBLE_LINKS_STATIC_PROGRAMS)
set(shared_only ${THIMBLE_ARCHIVE_jpeg} ${THIMBLE_ARCHIVE_png} ${THIMBLE_ARCHIVE_z} ${THIMBLE_ARCHIVE_yaml})
list(FILTER shared_only EXCLUDE REGEX "\\.a$")
if(THIMBLE_LINKS_STATIC_PROGRAMS AND NOT shared_only AND NOT THIMBLE_SANITIZE)
  thimble_program(thimble_static libexec/thimble/thimble-static edition_static.cpp)
  target_link_libraries(thimble_static PRIVATE thimble_main)
  # After libstdc++, -static-libstdc++ would switch the linker back to shared libraries.
  get_target_property(options thimble_static LINK_OPTIONS)
  list(REMOVE_ITEM options -static-libstdc++)
  set_property(TARGET thimble_static PROPERTY LINK_OPTIONS ${options} -static-pie)
  # glibc crashes at the start of a static program with a search path. conda's compilers add one, as do many LDFLAGS.
  set_target_properties(thimble_static PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH "" INSTALL_RPATH_USE_LINK_PATH OFF)
  add_custom_command(TARGET thimble_static POST_BUILD VERBATIM COMMAND ${CMAKE_COMMAND}
                     -DPROGRAM=$<TARGET_FILE:thimble_static> -P ${PROJECT_SOURCE_DIR}/cmake/remove_search_path.cmake)
  add_dependencies(thimble_cli thimble_static)
endif()
