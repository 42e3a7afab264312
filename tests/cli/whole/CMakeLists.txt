# What must hold for every command alike: limits, faults, names and the interface.
add_library(faulty_disk MODULE faulty_disk.c)
target_compile_options(faulty_disk PRIVATE -fvisibility=default)

set(environment "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>" "FAULTY_DISK=$<TARGET_FILE:faulty_disk>"
                "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/video:${PROJECT_SOURCE_DIR}/tests/support")
foreach(topic doctor faults floor limits names pinned refusals)
  add_test(NAME Commands.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${topic}_test.py)
  set_tests_properties(Commands.${topic} PROPERTIES LABELS system ENVIRONMENT "${environment}")
endforeach()

string(REGEX MATCH "^[0-9]+" compiler_major ${CMAKE_CXX_COMPILER_VERSION})
set(environment "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>"
                "THIMBLE_TOOLCHAIN=${CMAKE_CXX_COMPILER_ID}-${compiler_major}-${CMAKE_SYSTEM_PROCESSOR}-$<CONFIG>"
                "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/video:${PROJECT_SOURCE_DIR}/tests/support")
foreach(case BuiltIn.test_outputs BuiltIn.test_boxes BuiltIn.test_plans Corpus.test_outputs Corpus.test_boxes
             Corpus.test_plans Code)
  string(REPLACE "test_" "" name ${case})
  add_test(NAME Figures.${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/figures_test.py ${case})
  set_tests_properties(Figures.${name} PROPERTIES LABELS system ENVIRONMENT "${environment}"
                       SKIP_REGULAR_EXPRESSION "OK \\(skipped")
endforeach()
