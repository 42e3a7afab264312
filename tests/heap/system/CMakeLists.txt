thimble_tests(heap_system system thimble_heap)
add_dependencies(heap_system_tests heap_subjects thimble_cli thimble_mem thimble_memory)
target_compile_definitions(heap_system_tests PRIVATE THIMBLE_MEM="$<TARGET_FILE:thimble_mem>"
                           THIMBLE="$<TARGET_FILE:thimble_cli>" OBJCOPY="${CMAKE_OBJCOPY}"
                           MEMORY_LIBRARY="$<TARGET_FILE:thimble_memory>"
                           SUBJECTS_FOLDER="$<TARGET_FILE_DIR:heap_subject_known>")

find_library(THIMBLE_MIMALLOC NAMES libmimalloc.so.3 libmimalloc.so.2 NO_CACHE)
set_property(SOURCE exact_totals_test.cpp PROPERTY COMPILE_DEFINITIONS MIMALLOC="${THIMBLE_MIMALLOC}")
