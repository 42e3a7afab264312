# Each folder under src/ is a static library, thimble_<folder>.

function(thimble_add_folders parent)
  foreach(folder ${ARGN})
    if(EXISTS ${PROJECT_SOURCE_DIR}/${parent}/${folder}/CMakeLists.txt)
      add_subdirectory(${parent}/${folder})
    endif()
  endforeach()
endfunction()

# thimble_part(NAME [LIBRARY...]) builds every .cpp file in and below the current folder.
function(thimble_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(thimble_${name} STATIC ${sources})
  target_include_directories(thimble_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(thimble_${name} PUBLIC ${ARGN})
endfunction()

# thimble_small(TARGET [HOT_FILE...]) optimises for size all but the named files. Code pages count towards the budget,
# and most code runs once.
function(thimble_small target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Os>)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
endfunction()

# Links a program for a small resident set: the shared libstdc++ alone would add about 2 MiB.
function(thimble_link_lean target)
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed)
  if(NOT THIMBLE_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()
