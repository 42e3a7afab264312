if(NOT TARGET thimble_python)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)

# A library that allocates, for measure_memory() to see loaded.
add_library(python_test_allocator MODULE allocator.cpp)
target_compile_options(python_test_allocator PRIVATE -fno-builtin)
target_link_options(python_test_allocator PRIVATE LINKER:-z,now,-z,relro,--enable-new-dtags)
target_link_libraries(python_test_allocator PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(python_test_allocator PROPERTIES BUILD_RPATH $ORIGIN)

set(environment "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>" "THIMBLE_ALLOCATOR=$<TARGET_FILE:python_test_allocator>"
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/video:${PROJECT_SOURCE_DIR}/tests/support"
    OPENBLAS_NUM_THREADS=1)
file(GLOB tests CONFIGURE_DEPENDS *_test.py)
foreach(test ${tests})
  string(REGEX REPLACE ".*/(.*)_test.py" "Python.\\1" name ${test})
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B ${test})
  set_tests_properties(${name} PROPERTIES LABELS system ENVIRONMENT "${environment}")
endforeach()
