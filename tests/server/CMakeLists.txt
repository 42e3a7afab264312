if(NOT TARGET thimble_server)
  return()
endif()

thimble_tests(server unit thimble_server_intake)

# The command is tested from Python, with the clients that people use.
foreach(topic frigate http zmq)
  add_test(NAME Server.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${topic}_test.py)
  set_tests_properties(Server.${topic} PROPERTIES LABELS system
                       ENVIRONMENT "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
