option(THIMBLE_VIDEO "Build the plug-in for video and cameras, if FFmpeg is installed" ON)
set(THIMBLE_LEAN_FFMPEG "" CACHE PATH "Build a second plug-in with the FFmpeg that scripts/build-ffmpeg has put here")
if(NOT THIMBLE_VIDEO)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set_property(SOURCE entry.cpp APPEND PROPERTY COMPILE_DEFINITIONS THIMBLE_VERSION="${PROJECT_VERSION}")
# FFmpeg 4's headers insist on it.
add_compile_definitions(__STDC_CONSTANT_MACROS)
if(THIMBLE_LEAN_FFMPEG)
  include(lean.cmake)
endif()

pkg_check_modules(FFMPEG IMPORTED_TARGET libavformat>=58.76 libavcodec libavutil libswscale)
if(NOT FFMPEG_FOUND)
  if(NOT THIMBLE_LEAN_FFMPEG)
    message(WARNING "FFmpeg 4.4 or later was not found, so thimble will read no video")
  endif()
  return()
endif()

add_library(thimble_ffmpeg MODULE ${sources})
target_link_libraries(thimble_ffmpeg PRIVATE thimble_base PkgConfig::FFMPEG)
# The wrappers count what FFmpeg allocates; see hooks.h.
target_link_options(thimble_ffmpeg PRIVATE LINKER:--gc-sections,--as-needed
                                           LINKER:--wrap=posix_memalign,--wrap=realloc,--wrap=free)
set_target_properties(thimble_ffmpeg PROPERTIES PREFIX "" OUTPUT_NAME thimble-ffmpeg
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/thimble)
