# The module thimble._native. In a build folder it lies in python/thimble, beside links to the package's sources.
option(THIMBLE_PYTHON "Build the Python module, for which that Python needs nanobind" OFF)
if(NOT THIMBLE_PYTHON)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(thimble_python NB_SUPPRESS_WARNINGS NB_DOMAIN thimble ${sources})
target_compile_options(nanobind-static PRIVATE -w $<$<CONFIG:Release>:-Os>)
target_link_libraries(thimble_python PRIVATE thimble_streams thimble_heap_self)
target_link_options(thimble_python PRIVATE LINKER:--gc-sections,--as-needed,--exclude-libs,ALL)
set_property(SOURCE module.cpp APPEND PROPERTY COMPILE_DEFINITIONS THIMBLE_VERSION="${PROJECT_VERSION}")
set(package ${PROJECT_BINARY_DIR}/python/thimble)
set_target_properties(thimble_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
if(TARGET thimble_ffmpeg)
  add_dependencies(thimble_python thimble_ffmpeg)
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/thimble/*.py*)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
