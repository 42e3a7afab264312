thimble_program(thimble_cow libexec/thimble/thimble-cow inputs.cpp main.cpp)
target_link_libraries(thimble_cow PRIVATE thimble_elf)
