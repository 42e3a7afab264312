file(GLOB sources CONFIGURE_DEPENDS *.cpp)
thimble_program(thimble_plates libexec/thimble/thimble-plates ${sources})
target_link_libraries(thimble_plates PRIVATE thimble_command_parts)
thimble_loads_plugins(thimble_plates)
