# What decides which kernels to launch is plain C++, and is always built. Only a Launcher, a Device and a Blas need CUDA.

# As C++14, which holds frames/ to what the original Jetson Nano can compile.
add_library(thimble_cuda_frames OBJECT frames/postprocess.cpp frames/preprocess.cpp)
add_library(thimble_cuda_c_interface OBJECT frames/c_interface.cpp)
foreach(target thimble_cuda_frames thimble_cuda_c_interface)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 14)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS plan/*.cpp run/*.cpp)
add_library(thimble_cuda STATIC device_memory.cpp ${sources} $<TARGET_OBJECTS:thimble_cuda_frames>)
target_link_libraries(thimble_cuda PUBLIC thimble_engine thimble_video)
file(GLOB sources CONFIGURE_DEPENDS convolution/*.cpp)
add_library(thimble_cuda_conv OBJECT ${sources})
target_link_libraries(thimble_cuda_conv PUBLIC thimble_cuda thimble_convlib)
add_library(thimble_cuda_entry OBJECT entry.cpp)
target_link_libraries(thimble_cuda_entry PUBLIC thimble_cuda)
foreach(target thimble_cuda thimble_cuda_conv thimble_cuda_entry)
  thimble_small(${target})
endforeach()
target_compile_definitions(thimble_cuda_entry PRIVATE THIMBLE_VERSION="${PROJECT_VERSION}")

add_subdirectory(gpu)
