thimble_part(api thimble_streams)
thimble_small(thimble_api)

# libthimble: the parts above, with only what include/thimble declares left visible.
add_library(thimble_library SHARED $<TARGET_OBJECTS:thimble_api>)
add_library(thimble::thimble ALIAS thimble_library)
target_link_libraries(thimble_library PRIVATE thimble_streams)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(thimble_library PRIVATE LINKER:--gc-sections,--as-needed,--version-script=${exports})
set_target_properties(thimble_library PROPERTIES LINK_DEPENDS ${exports})
target_include_directories(thimble_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(thimble_library PUBLIC cxx_std_20)
set_target_properties(thimble_library PROPERTIES OUTPUT_NAME thimble VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
