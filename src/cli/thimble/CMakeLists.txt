# The lean program and the full one; see edition.h.
file(GLOB sources CONFIGURE_DEPENDS ../bench/*.cpp ../classify/*.cpp ../detect/*.cpp ../pack/*.cpp ../plan/*.cpp ../run/*.cpp)
add_library(thimble_commands STATIC ${sources})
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
