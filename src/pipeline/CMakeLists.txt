thimble_part(pipeline thimble_media thimble_runtime)

# libthimble: the parts above, with only what include/thimble declares left visible.
add_library(thimble SHARED $<TARGET_OBJECTS:thimble_pipeline>)
add_library(thimble::thimble ALIAS thimble)
target_link_libraries(thimble PRIVATE thimble_media thimble_runtime)
target_link_options(thimble PRIVATE LINKER:--gc-sections,--as-needed)
target_include_directories(thimble PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(thimble PUBLIC cxx_std_20)
set_target_properties(thimble PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
