if(TARGET thimble_server)
  thimble_program(thimble_serve libexec/thimble/thimble-serve main.cpp)
  target_link_libraries(thimble_serve PRIVATE thimble_server thimble_command_parts)
endif()
