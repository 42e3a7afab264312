# Highway's run-time detection is replaced by kernel_set.cpp.
include(${PROJECT_SOURCE_DIR}/cmake/highway.cmake)

thimble_part(kernels thimble_base)
target_include_directories(thimble_kernels SYSTEM PRIVATE ${highway_headers})
# Its assertions call its library.
target_compile_definitions(thimble_kernels PRIVATE $<$<NOT:$<CONFIG:Release>>:HWY_IS_DEBUG_BUILD=0>)
# Highway includes these again for each instruction set.
set_property(SOURCE targets.cpp narrow/targets.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# Every fused multiply-add is spelt out, so that a value never depends on which loop of a kernel made it.
target_compile_options(thimble_kernels PRIVATE -ffp-contract=off)
# On ARM, GCC would hoist loads before it allocates registers, and then spill the matrix kernel's sums.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(thimble_kernels PRIVATE -fno-schedule-insns)
endif()

# dot/ has a folder for each architecture, and a file in it for each instruction set.
get_target_property(sources thimble_kernels SOURCES)
foreach(architecture x86_64 aarch64)
  if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL architecture)
    list(FILTER sources EXCLUDE REGEX "/kernels/dot/${architecture}/")
  endif()
endforeach()
set_property(TARGET thimble_kernels PROPERTY SOURCES ${sources})
set_property(SOURCE dot/x86_64/sse4.cpp PROPERTY COMPILE_OPTIONS -msse4.1)
set_property(SOURCE dot/x86_64/avx2.cpp dot/x86_64/avx_vnni.cpp PROPERTY COMPILE_OPTIONS -mavx2)
set_property(SOURCE dot/x86_64/avx512.cpp dot/x86_64/avx512_vnni.cpp dot/x86_64/avx512_bf16.cpp
             PROPERTY COMPILE_OPTIONS -mavx512bw)
set_property(SOURCE dot/aarch64/neon_dot.cpp dot/aarch64/neon_half.cpp
             PROPERTY COMPILE_OPTIONS -march=armv8.2-a+dotprod+fp16)
# At -O2, GCC 12 keeps the sums of the longer ones on the stack. tests/checks/x86_code.py would notice.
set_property(SOURCE dot/x86_64/sse4.cpp dot/x86_64/avx2.cpp dot/x86_64/avx512.cpp APPEND
             PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# thimble_separate_kernels(PROGRAM) is for a program that uses only the default set; see unused_families.h.
# GNU ld and lld can add to their own script, and other linkers leave the kernels where they fall.
include(CheckLinkerFlag)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  check_linker_flag(CXX LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/families.ld THIMBLE_SEPARATES_KERNELS)
endif()
function(thimble_separate_kernels target)
  if(THIMBLE_SEPARATES_KERNELS AND NOT THIMBLE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:-T,${CMAKE_CURRENT_FUNCTION_LIST_DIR}/families.ld)
  endif()
endfunction()
