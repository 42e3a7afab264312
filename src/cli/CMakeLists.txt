# Nothing in this folder is hot, and code pages count towards the budget.
add_compile_options($<$<CONFIG:Release>:-Os>)

# thimble_program(TARGET PATH SOURCE...) builds a program at PATH in the build folder, such as libexec/thimble/thimble-cow.
# cmake/install.cmake installs it.
function(thimble_program target path)
  add_executable(${target} ${ARGN})
  cmake_path(GET path FILENAME name)
  cmake_path(GET path PARENT_PATH folder)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  target_link_libraries(${target} PRIVATE thimble_command_line)
  thimble_link_lean(${target})
  thimble_separate_kernels(${target})
  set_property(GLOBAL APPEND PROPERTY THIMBLE_PROGRAMS ${target})
endfunction()

# thimble_loads_plugins(TARGET) builds the plug-ins with a program that reads video or uses a GPU.
function(thimble_loads_plugins target)
  foreach(plugin thimble_ffmpeg thimble_cuda_plugin)
    if(TARGET ${plugin})
      add_dependencies(${target} ${plugin})
    endif()
  endforeach()
endfunction()

# These are archives, so each program carries only the files that it uses.
file(GLOB sources CONFIGURE_DEPENDS args/*.cpp)
add_library(thimble_command_line STATIC ${sources})
target_link_libraries(thimble_command_line PUBLIC thimble_report)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(thimble_command_parts STATIC ${sources})
target_link_libraries(thimble_command_parts PUBLIC thimble_command_line thimble_streams)

# The commands that are not named here are part of `thimble` itself.
foreach(program thimble plates dense val quantize serve watch fetch decode mem cow doctor)
  add_subdirectory(${program})
endforeach()
