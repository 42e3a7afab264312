# The library, Python and the services on the host twin. Unlike ../command_test.py, these need Python's packages, and a
# "GPU" so slow that work queues up behind it.
if(NOT TARGET thimble_python OR NOT TARGET thimble_server)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(nlohmann_json REQUIRED)

add_executable(cuda_library_driver driver.cpp)
target_link_libraries(cuda_library_driver PRIVATE thimble::thimble nlohmann_json::nlohmann_json)
target_compile_options(cuda_library_driver PRIVATE -O0)

set(topics parity python server)
if(TARGET thimble_ffmpeg AND TARGET thimble_watch)
  list(APPEND topics cameras)
endif()
foreach(topic ${topics})
  add_test(NAME Cuda.${topic} COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/../staging.py
                                      ${CMAKE_CURRENT_SOURCE_DIR}/gpu_${topic}_test.py)
  set_tests_properties(Cuda.${topic} PROPERTIES LABELS system ENVIRONMENT
                       "THIMBLE_BUILD=${PROJECT_BINARY_DIR};THIMBLE_CUDA_PLUGIN=$<TARGET_FILE:cuda_twin_plugin>")
endforeach()
