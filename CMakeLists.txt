cmake_minimum_required(VERSION 3.22)
project(thimble VERSION 0.1.0 DESCRIPTION "Vision networks inside a memory budget" LANGUAGES C CXX)

option(THIMBLE_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(THIMBLE_BUILD_PROGRAMS "Build the command and its plug-ins, not only the libraries" ${PROJECT_IS_TOP_LEVEL})
option(THIMBLE_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(THIMBLE_WERROR "Treat compiler warnings as errors" OFF)
set(THIMBLE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/parts.cmake)

# A part may include only the parts before it.
set(THIMBLE_PARTS base report kernels conv graph ops onnx passes vision media codecs video ffmpeg inspect program plan model engine cpu budget tasks streams api server watch convlib convblas cuda elf heap python cli)
if(NOT THIMBLE_BUILD_PROGRAMS)
  list(REMOVE_ITEM THIMBLE_PARTS codecs ffmpeg server watch elf python cli)
endif()
thimble_add_folders(src ${THIMBLE_PARTS})
add_subdirectory(models)

if(THIMBLE_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
    include(cmake/debian.cmake)
  endif()
endif()

if(THIMBLE_BUILD_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
  thimble_add_folders(tests support ${THIMBLE_PARTS} parity fuzz packaging)
  thimble_add_folders(. examples bench)
endif()
