if(NOT TARGET thimble_convblas)
  return()
endif()

add_executable(conv_bench contenders.cpp main.cpp onednn.cpp)
target_link_libraries(conv_bench PRIVATE thimble_convblas thimble_command_line)

set(THIMBLE_ONEDNN "" CACHE PATH "The prefix of an OpenMP build of oneDNN 3, for bench/convolution")
if(THIMBLE_ONEDNN)
  target_compile_definitions(conv_bench PRIVATE THIMBLE_HAS_ONEDNN)
  target_include_directories(conv_bench SYSTEM PRIVATE ${THIMBLE_ONEDNN}/include)
  target_link_libraries(conv_bench PRIVATE ${THIMBLE_ONEDNN}/lib/libdnnl.so gomp)
  # A conda environment brings the newer C++ and OpenMP libraries that its oneDNN needs.
  target_link_directories(conv_bench PRIVATE ${THIMBLE_ONEDNN}/lib)
endif()
