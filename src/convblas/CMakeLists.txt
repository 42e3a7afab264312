option(THIMBLE_CONV_BLAS "Build libthimble-conv-blas, which needs OpenBLAS and KissFFT" ${PROJECT_IS_TOP_LEVEL})
if(NOT THIMBLE_CONV_BLAS)
  return()
endif()

pkg_check_modules(conv_blas_libraries REQUIRED IMPORTED_TARGET GLOBAL openblas kissfft-float)
thimble_part(convblas thimble_convlib PkgConfig::conv_blas_libraries)

# A library of its own, so that nothing else in thimble loads OpenBLAS.
add_library(thimble_conv_blas_library SHARED $<TARGET_OBJECTS:thimble_convblas>)
add_library(thimble::conv_blas ALIAS thimble_conv_blas_library)
target_link_libraries(thimble_conv_blas_library PRIVATE thimble_convlib PkgConfig::conv_blas_libraries
                      INTERFACE thimble_library)
target_link_options(thimble_conv_blas_library PRIVATE LINKER:--gc-sections,--as-needed,--exclude-libs,ALL
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map)
set_target_properties(thimble_conv_blas_library PROPERTIES OUTPUT_NAME thimble-conv-blas VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
