# Only Highway's headers are used. Its run-time detection is replaced by kernel_set.cpp.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

thimble_part(kernels thimble_base)
target_include_directories(thimble_kernels SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
# Every fused multiply-add is spelt out, so that a value never depends on which loop of a kernel made it.
target_compile_options(thimble_kernels PRIVATE -ffp-contract=off)
# On ARM, GCC would hoist loads before it allocates registers, and then spill the matrix kernel's sums.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(thimble_kernels PRIVATE -fno-schedule-insns)
endif()
