if(NOT TARGET thimble_watch)
  return()
endif()

thimble_tests(watch unit thimble_watch)

foreach(topic scenes service)
  add_test(NAME Watch.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${topic}_test.py)
  set_tests_properties(Watch.${topic} PROPERTIES LABELS system ENVIRONMENT
                       "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/video")
endforeach()
