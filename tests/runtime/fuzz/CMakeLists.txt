# scripts/checks/fuzz-models runs these. Other builds only compile them.
add_library(fuzz_support STATIC exercise.cpp)
target_link_libraries(fuzz_support PUBLIC test_support thimble_runtime)

foreach(target fuzz_onnx fuzz_packed)
  if(THIMBLE_SANITIZE MATCHES "fuzzer")
    add_executable(${target} ${target}.cpp)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${target} OBJECT ${target}.cpp)
  endif()
  target_link_libraries(${target} PRIVATE fuzz_support)
endforeach()

# Loading runs no SIMD kernel, and instrumenting them all would take minutes.
if(THIMBLE_SANITIZE MATCHES "fuzzer")
  target_compile_options(thimble_kernels PRIVATE -O0 -fno-sanitize=all)
endif()
