thimble_part(ops thimble_graph thimble_kernels)
# Folded constants are then the same on every CPU.
target_compile_options(thimble_ops PRIVATE -ffp-contract=off)

# Shape rules and plain loops are most of this part and little of a run, and their code pages count towards the budget.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  file(GLOB cold_sources CONFIGURE_DEPENDS *.cpp families/*.cpp)
  list(FILTER cold_sources EXCLUDE REGEX "/(float_rows|loop|matrix)\\.cpp$")
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -Os)
endif()
set_source_files_properties(float_rows.cpp PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-math-errno;-fno-trapping-math")
