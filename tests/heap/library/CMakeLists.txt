thimble_tests(heap_library system thimble::memory)
target_compile_options(heap_library_tests PRIVATE -fno-builtin)
