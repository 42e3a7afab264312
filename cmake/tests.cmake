find_package(GTest REQUIRED)
include(GoogleTest)

# All that the sanitizer run has to build.
add_custom_target(unit_tests)

# thimble_build_quickly(TARGET) is for test code, which is little of the run time. Most of its build would go on the same
# headers and templates in file after file, so its files are compiled as one.
function(thimble_build_quickly target)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# thimble_tests(NAME LABEL [LIBRARY...]) builds the current folder's .cpp files into one program, NAME_tests.
# LABEL is "unit" for tests that also run under the sanitizers, and "system" for those that cannot or are too slow.
function(thimble_tests name label)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} test_support GTest::gmock GTest::gtest_main)
  thimble_build_quickly(${name}_tests)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES LABELS ${label})
  if(label STREQUAL "unit")
    add_dependencies(unit_tests ${name}_tests)
  endif()
endfunction()
