add_library(thimble_cow_output STATIC cow_csv.cpp cow_json.cpp cow_order.cpp cow_text.cpp)
target_link_libraries(thimble_cow_output PUBLIC thimble_elf)

thimble_program(thimble_cow libexec/thimble/thimble-cow cow_inputs.cpp cow_main.cpp)
target_link_libraries(thimble_cow PRIVATE thimble_cow_output)
