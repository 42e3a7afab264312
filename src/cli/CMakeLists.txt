# Nothing in this folder is hot, and code pages count towards the budget.
add_compile_options($<$<CONFIG:Release>:-Os>)

file(GLOB command_line_sources CONFIGURE_DEPENDS command_line*.cpp)
add_library(thimble_command_line STATIC ${command_line_sources})
target_link_libraries(thimble_command_line PUBLIC thimble_report)
thimble_small(thimble_command_line)

# thimble_program(TARGET PATH SOURCE...) builds a program at PATH in the build folder, such as libexec/thimble/thimble-cow.
# cmake/install.cmake installs it.
function(thimble_program target path)
  add_executable(${target} ${ARGN})
  cmake_path(GET path FILENAME name)
  cmake_path(GET path PARENT_PATH folder)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  target_link_libraries(${target} PRIVATE thimble_command_line)
  thimble_link_lean(${target})
  set_property(GLOBAL APPEND PROPERTY THIMBLE_PROGRAMS ${target})
endfunction()

# Each program has a file of its own.
file(GLOB programs CONFIGURE_DEPENDS *.cmake)
foreach(program ${programs})
  include(${program})
endforeach()

add_subdirectory(cow)
add_subdirectory(mem)
