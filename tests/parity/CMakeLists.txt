# The command, the C++ library, Python and the server must give the same answers, warnings and refusals.
if(NOT TARGET thimble_python OR NOT TARGET thimble_server)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(nlohmann_json REQUIRED)

add_executable(parity_driver driver.cpp)
target_link_libraries(parity_driver PRIVATE thimble::thimble nlohmann_json::nlohmann_json)
target_compile_options(parity_driver PRIVATE -O0)

set(environment "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>" "THIMBLE_PARITY_DRIVER=$<TARGET_FILE:parity_driver>"
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/server" OPENBLAS_NUM_THREADS=1)
foreach(case Detection Plates)
  add_test(NAME Parity.${case} COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/parity_test.py ${case})
  set_tests_properties(Parity.${case} PROPERTIES LABELS system ENVIRONMENT "${environment}")
endforeach()
add_test(NAME Parity.Precision COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/precision_test.py)
set_tests_properties(Parity.Precision PROPERTIES LABELS system ENVIRONMENT "${environment}")
