find_package(GTest REQUIRED)
include(GoogleTest)

# All that the sanitizer run has to build.
add_custom_target(unit_tests)

# thimble_tests(NAME LABEL [LIBRARY...]) builds the current folder's .cpp files into one program, NAME_tests.
# LABEL is "unit" for tests that also run under the sanitizers, and "system" for those that cannot or are too slow.
function(thimble_tests name label)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} test_support GTest::gmock GTest::gtest_main)
  # Test code is most of the build and little of the run time.
  target_compile_options(${name}_tests PRIVATE -O0)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES LABELS ${label})
  if(label STREQUAL "unit")
    add_dependencies(unit_tests ${name}_tests)
  endif()
endfunction()
