find_package(ZLIB REQUIRED)
thimble_tests(heap unit thimble_heap ZLIB::ZLIB)
target_include_directories(heap_tests SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_sources(heap_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/heap/core/range_set.cpp
                                  ${PROJECT_SOURCE_DIR}/src/heap/core/site_tree.cpp)

# The rest replace malloc, as the sanitizers do.
if(NOT THIMBLE_SANITIZE)
  add_subdirectory(subjects)
  add_subdirectory(system)
  add_subdirectory(library)
endif()
