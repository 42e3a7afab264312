# Each example is one file, built against the public library as a user's program would be.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  # One that needs more has a .cmake file of its own.
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
    include(${name}.cmake)
    continue()
  endif()
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE thimble::thimble)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()
