option(THIMBLE_CUDA "Build the CUDA plug-in and libraries, if the CUDA toolkit is installed" ${PROJECT_IS_TOP_LEVEL})
set(THIMBLE_CUDA_ARCHITECTURES "$ENV{THIMBLE_CUDA_ARCHITECTURES}" CACHE STRING
    "GPUs to compile for, such as 87 or 75;86; if empty, all that nvcc knows")
# A wheel must not depend on the toolkit of the machine that built it.
if(NOT THIMBLE_CUDA OR THIMBLE_SANITIZE OR CMAKE_CROSSCOMPILING OR SKBUILD)
  return()
endif()
find_package(CUDAToolkit 11.4.100 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "CUDA 11.4.2 or later was not found, so thimble will not use a GPU")
  return()
endif()

# Each nvcc takes only some host compilers, and one that does not fit must not stop the rest of the build.
set(host_compiler ${CMAKE_CXX_COMPILER})
if(CMAKE_CUDA_HOST_COMPILER)
  set(host_compiler ${CMAKE_CUDA_HOST_COMPILER})
endif()
set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin=${host_compiler} -std=c++17 -Wno-deprecated-gpu-targets)
if(NOT "${nvcc}" STREQUAL "${THIMBLE_WORKING_NVCC}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.cu "#include <vector>\n")
  execute_process(COMMAND ${nvcc} --ptx probe.cu WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} RESULT_VARIABLE status
                  ERROR_VARIABLE complaint)
  if(NOT status EQUAL 0)
    message(WARNING "nvcc does not work with ${host_compiler}, so thimble will not use a GPU. "
                    "Name another compiler in CMAKE_CUDA_HOST_COMPILER.\n${complaint}")
    return()
  endif()
  set(THIMBLE_WORKING_NVCC "${nvcc}" CACHE INTERNAL "")
endif()

set(architectures ${THIMBLE_CUDA_ARCHITECTURES})
if(NOT architectures)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE listed
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" architectures "${listed}")
endif()
list(SORT architectures COMPARE NATURAL)

# The kernels differ by compute capability: tensor cores from 7.5, their longer instruction from 8.0, and launches that
# overlap from 9.0. Machine code from older PTX would lack those, so each such generation has its own, that of its oldest
# GPU. nvcc is called directly, because CMake's CUDA language would run its slow front end for every architecture.
set(code_flags "")
set(generation_start 0)
foreach(generation_end 75 80 90 10000)
  set(members "")
  foreach(architecture ${architectures})
    if(architecture GREATER_EQUAL generation_start AND architecture LESS generation_end)
      list(APPEND members ${architecture})
    endif()
  endforeach()
  if(members)
    list(GET members 0 oldest)
    list(JOIN members ",sm_" codes)
    list(APPEND code_flags "--generate-code=arch=compute_${oldest},code=[compute_${oldest},sm_${codes}]")
  endif()
  set(generation_start ${generation_end})
endforeach()

function(thimble_nvcc result source)
  cmake_path(GET source STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set(flags ${ARGN} -O2 -Xcompiler=-fPIC,-fvisibility=hidden,-Wall -Xfatbin=-compress-all
            ${code_flags}
            -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include)
  if(THIMBLE_WERROR)
    list(APPEND flags --Werror=all-warnings -Xptxas=--warn-on-spills)
  endif()
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM COMMENT "Building CUDA object ${name}.o"
                     COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${nvcc} ${flags} -MD -MF ${object}.d
                             -c ${source} -o ${object})
  set(${result} ${object} PARENT_SCOPE)
endfunction()

thimble_nvcc(launcher_object ${PROJECT_SOURCE_DIR}/src/cuda/frames/gpu_launcher.cu --fmad=false)
add_library(thimble_gpu_launcher STATIC ${launcher_object})
set_target_properties(thimble_gpu_launcher PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(thimble_gpu_launcher INTERFACE CUDA::cudart_static)

thimble_nvcc(kernels_object ${CMAKE_CURRENT_SOURCE_DIR}/gpu_kernels.cu)
add_library(thimble_gpu STATIC gpu_device.cpp ${kernels_object})
target_include_directories(thimble_gpu PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(thimble_gpu PUBLIC CUDA::cudart_static)

add_library(thimble_cuda_plugin MODULE)
target_link_libraries(thimble_cuda_plugin PRIVATE thimble_cuda_entry thimble_gpu)
set_target_properties(thimble_cuda_plugin PROPERTIES PREFIX "" OUTPUT_NAME thimble-cuda
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/thimble)

add_library(thimble_cuda_frames_library SHARED $<TARGET_OBJECTS:thimble_cuda_frames>
            $<TARGET_OBJECTS:thimble_cuda_c_interface>)
add_library(thimble::cuda_frames ALIAS thimble_cuda_frames_library)
target_link_libraries(thimble_cuda_frames_library PRIVATE thimble_gpu_launcher)
target_include_directories(thimble_cuda_frames_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(thimble_cuda_frames_library PROPERTIES OUTPUT_NAME thimble-cuda-frames)

set(libraries thimble_cuda_frames_library)
if(TARGET CUDA::cublas)
  thimble_nvcc(blas_object ${CMAKE_CURRENT_SOURCE_DIR}/gpu_blas.cu)
  add_library(thimble_gpu_blas STATIC ${blas_object})
  set_target_properties(thimble_gpu_blas PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(thimble_gpu_blas INTERFACE thimble_gpu CUDA::cublas)

  add_library(thimble_conv_cuda_library SHARED $<TARGET_OBJECTS:thimble_cuda_conv>)
  add_library(thimble::conv_cuda ALIAS thimble_conv_cuda_library)
  target_link_libraries(thimble_conv_cuda_library PRIVATE thimble_cuda thimble_convlib thimble_gpu_blas
                        INTERFACE thimble_library)
  set_target_properties(thimble_conv_cuda_library PROPERTIES OUTPUT_NAME thimble-conv-cuda)
  list(APPEND libraries thimble_conv_cuda_library)
endif()

set_target_properties(${libraries} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(target thimble_cuda_plugin ${libraries})
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed,--exclude-libs,ALL,--no-undefined)
  # The toolkit's folder is often not on the system's library path.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endforeach()
