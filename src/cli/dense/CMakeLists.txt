thimble_program(thimble_dense libexec/thimble/thimble-dense main.cpp)
target_link_libraries(thimble_dense PRIVATE thimble_command_parts)
