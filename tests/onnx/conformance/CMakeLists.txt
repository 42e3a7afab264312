add_executable(run_cases run_cases.cpp)
target_link_libraries(run_cases PRIVATE thimble_tasks test_support)
target_compile_options(run_cases PRIVATE -O0)

foreach(script node_tests against_onnxruntime)
  add_test(NAME Conformance.${script} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py $<TARGET_FILE:run_cases>)
  set_tests_properties(Conformance.${script} PROPERTIES LABELS system)
endforeach()
