# The same tests are linked twice: with the host twin for CI, and with the GPU for scripts/gpu-check.

add_subdirectory(front_ends)

# With the same flags, clang-tidy checks all of these files in one go.
link_libraries(test_graph GTest::gtest)
include_directories(SYSTEM ${conv_blas_libraries_INCLUDE_DIRS})

add_library(test_cuda_generated STATIC generated.cpp)
target_link_libraries(test_cuda_generated PUBLIC thimble_cuda)

add_library(cuda_cases OBJECT convolution_test.cpp frames_test.cpp layers_test.cpp network_test.cpp ../cpu/random_graph.cpp
            ../cpu/random_quantised_graph.cpp)
if(NOT THIMBLE_SANITIZE)
  target_sources(cuda_cases PRIVATE corpus_test.cpp)
endif()
target_link_libraries(cuda_cases PUBLIC test_cuda_generated test_yolo_model thimble_convlib thimble_tasks GTest::gtest_main)
set(under_test cuda_cases thimble_cuda_c_interface thimble_cuda_conv thimble_cuda_entry)
foreach(target test_cuda_generated cuda_cases)
  thimble_build_quickly(${target})
endforeach()

if(TARGET thimble_gpu_blas)
  add_executable(cuda_gpu_tests)
  target_link_libraries(cuda_gpu_tests PRIVATE ${under_test} thimble_gpu_blas thimble_gpu_launcher)
endif()

if(TARGET thimble_cuda_plugin)
  add_test(NAME Cuda.plugin_needs_no_toolkit COMMAND ${CMAKE_READELF} --dynamic $<TARGET_FILE:thimble_cuda_plugin>)
  set_tests_properties(Cuda.plugin_needs_no_toolkit PROPERTIES LABELS system PASS_REGULAR_EXPRESSION "libc\\.so"
                       FAIL_REGULAR_EXPRESSION "\\[libcu")
endif()

add_library(test_cuda_twin OBJECT twin.cpp twin_block.cpp twin_kernels.cpp)
target_link_libraries(test_cuda_twin PUBLIC thimble_cuda)
# Unoptimised, the kernels would take minutes.
target_compile_options(test_cuda_twin PRIVATE $<IF:$<CONFIG:Release>,-O3,-O1>)

add_library(cuda_twin_plugin MODULE)
target_link_libraries(cuda_twin_plugin PRIVATE thimble_cuda_entry test_cuda_twin)
target_link_options(cuda_twin_plugin PRIVATE LINKER:--gc-sections,--as-needed,--exclude-libs,ALL,--no-undefined)
add_test(NAME Cuda.command COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py)
set_tests_properties(Cuda.command PROPERTIES LABELS system
                     ENVIRONMENT "THIMBLE_BUILD=${PROJECT_BINARY_DIR};THIMBLE_CUDA_PLUGIN=$<TARGET_FILE:cuda_twin_plugin>")

if(NOT TARGET PkgConfig::conv_blas_libraries)
  return()
endif()

add_executable(cuda_tests engine_test.cpp twin_blas.cpp twin_test.cpp)
target_link_libraries(cuda_tests PRIVATE ${under_test} test_cuda_twin $<LINK_ONLY:PkgConfig::conv_blas_libraries>)
thimble_build_quickly(cuda_tests)
gtest_discover_tests(cuda_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
add_dependencies(unit_tests cuda_tests)
