thimble_tests(elf unit thimble_elf)
add_dependencies(elf_tests thimble_cow)

# Debian and Ubuntu keep each release of LLVM in a folder, where its tools have their plain names.
find_path(THIMBLE_LLVM_FOLDER ld.lld HINTS /usr/lib/llvm-19/bin /usr/lib/llvm-15/bin ENV PATH NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
set_property(SOURCE elf_test.cpp PROPERTY COMPILE_DEFINITIONS LLD="${THIMBLE_LLVM_FOLDER}/ld.lld")

# The command is tested from Python, on files that real compilers and linkers make.
foreach(topic objects linked process)
  add_test(NAME Cow.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/cow_${topic}_test.py)
  set_tests_properties(Cow.${topic} PROPERTIES LABELS unit
                       ENVIRONMENT "THIMBLE_COW=$<TARGET_FILE:thimble_cow>;LLVM_FOLDER=${THIMBLE_LLVM_FOLDER}")
endforeach()

# thimble takes its own advice. The limits leave a margin for other compilers; raise them only for a reason.
if(NOT THIMBLE_SANITIZE)
  add_test(NAME Cow.thimble_itself COMMAND thimble_cow --page-size 4K --max-pages 10 --max-bytes 32K --top 10
                                           $<TARGET_FILE:thimble_cli>)
  set_tests_properties(Cow.thimble_itself PROPERTIES LABELS system)
endif()
