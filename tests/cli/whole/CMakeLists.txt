# What must hold for every command alike: limits, faults, names and the interface.
add_library(faulty_disk MODULE faulty_disk.c)
target_compile_options(faulty_disk PRIVATE -fvisibility=default)

set(environment "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>" "FAULTY_DISK=$<TARGET_FILE:faulty_disk>"
                "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/video")
foreach(topic faults limits names pinned)
  add_test(NAME Commands.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${topic}_test.py)
  set_tests_properties(Commands.${topic} PROPERTIES LABELS system ENVIRONMENT "${environment}")
endforeach()
