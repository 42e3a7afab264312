if(NOT THIMBLE_INSTALL OR THIMBLE_SANITIZE)
  return()
endif()

add_test(NAME Packaging COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/install_test.py)
set_tests_properties(Packaging PROPERTIES LABELS system ENVIRONMENT "THIMBLE_BUILD=${PROJECT_BINARY_DIR}")

# The test builds it against the installed library. This gives the linter its flags.
add_library(consumer_object OBJECT EXCLUDE_FROM_ALL consumer/consumer.cpp)
target_link_libraries(consumer_object PRIVATE thimble::thimble)
