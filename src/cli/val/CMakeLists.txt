thimble_program(thimble_val libexec/thimble/thimble-val main.cpp)
target_link_libraries(thimble_val PRIVATE thimble_command_parts)
thimble_loads_plugins(thimble_val)
