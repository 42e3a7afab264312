add_executable(cuda_networks networks.cpp tiles.cpp)
target_link_libraries(cuda_networks PRIVATE test_cuda_generated test_onnx_writer thimble_report thimble_tasks)
target_compile_options(cuda_networks PRIVATE -O0)
add_test(NAME Cuda.bench COMMAND python3 -B ${PROJECT_SOURCE_DIR}/tests/cuda/bench_test.py)
set_tests_properties(Cuda.bench PROPERTIES LABELS system
                     ENVIRONMENT "THIMBLE_BUILD=${PROJECT_BINARY_DIR};THIMBLE_CUDA_PLUGIN=$<TARGET_FILE:cuda_twin_plugin>")

if(NOT TARGET thimble_gpu_blas)
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)

add_executable(cuda_empty EXCLUDE_FROM_ALL empty.cpp)
target_link_libraries(cuda_empty PRIVATE CUDA::cudart_static)

add_executable(cuda_bench EXCLUDE_FROM_ALL convolutions.cpp detector.cpp frames.cpp main.cpp)
set(under_test test_cuda_generated thimble_cuda_c_interface thimble_cuda_conv thimble_cuda_entry thimble_tasks)
target_link_libraries(cuda_bench PRIVATE ${under_test} thimble_gpu_blas thimble_gpu_launcher)
# Its own code only queues work.
target_compile_options(cuda_bench PRIVATE -O0)

# For trying `cuda_bench detector` on a small model without a GPU.
if(TARGET PkgConfig::conv_blas_libraries)
  add_executable(cuda_twin_bench EXCLUDE_FROM_ALL convolutions.cpp detector.cpp frames.cpp main.cpp
                 ${PROJECT_SOURCE_DIR}/tests/cuda/twin_blas.cpp)
  target_link_libraries(cuda_twin_bench PRIVATE ${under_test} test_cuda_twin PkgConfig::conv_blas_libraries
                        CUDA::cudart_static)
  target_compile_options(cuda_twin_bench PRIVATE -O0)
endif()

# Each peer is left out unless its header and libraries are in the toolkit, the system or THIMBLE_CUDA_PEERS.
set(THIMBLE_CUDA_PEERS "" CACHE STRING "Prefixes that hold cuDNN or NPP, for scripts/gpu-check")
function(thimble_cuda_peer name header)
  find_path(THIMBLE_${name}_HEADERS ${header} HINTS ${THIMBLE_CUDA_PEERS} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
  foreach(library ${ARGN})
    # NVIDIA's wheels have only the versioned names.
    find_library(THIMBLE_${library} NAMES ${library} lib${library}.so.${CUDAToolkit_VERSION_MAJOR} lib${library}.so.9
                 HINTS ${THIMBLE_CUDA_PEERS} ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES lib)
    if(NOT THIMBLE_${name}_HEADERS OR NOT THIMBLE_${library})
      return()
    endif()
    list(APPEND libraries ${THIMBLE_${library}})
  endforeach()
  target_compile_definitions(cuda_bench PRIVATE THIMBLE_HAS_${name})
  target_include_directories(cuda_bench SYSTEM PRIVATE ${THIMBLE_${name}_HEADERS})
  target_link_libraries(cuda_bench PRIVATE ${libraries})
endfunction()
thimble_cuda_peer(CUDNN cudnn.h cudnn)
thimble_cuda_peer(NPP nppi.h nppc nppial nppidei nppig)
