# The same sources with a lean FFmpeg linked in. It exports none of FFmpeg's names, so the system's can be loaded beside
# it. packaging/lean-ffmpeg/relink makes the same link from the installed objects.
set(libraries device format codec util)
list(TRANSFORM libraries REPLACE .+ ${THIMBLE_LEAN_FFMPEG}/lib/libav\\0.a)
foreach(file ${libraries} ${THIMBLE_LEAN_FFMPEG}/source/COPYING.LGPLv2.1)
  if(NOT EXISTS ${file})
    message(FATAL_ERROR "${file} is missing; run scripts/build-ffmpeg ${THIMBLE_LEAN_FFMPEG}")
  endif()
endforeach()

add_library(thimble_ffmpeg_lean_objects OBJECT ${sources})
thimble_small(thimble_ffmpeg_lean_objects encoder.cpp hooks.cpp)
target_compile_definitions(thimble_ffmpeg_lean_objects PRIVATE THIMBLE_LEAN_FFMPEG)
target_include_directories(thimble_ffmpeg_lean_objects SYSTEM PRIVATE ${THIMBLE_LEAN_FFMPEG}/include)
target_link_libraries(thimble_ffmpeg_lean_objects PUBLIC thimble_base)

set(link_options ${PROJECT_SOURCE_DIR}/packaging/lean-ffmpeg/link-options.txt)
add_library(thimble_ffmpeg_lean MODULE)
target_link_libraries(thimble_ffmpeg_lean PRIVATE thimble_ffmpeg_lean_objects ${libraries} m atomic)
target_link_options(thimble_ffmpeg_lean PRIVATE @${link_options})
set_target_properties(thimble_ffmpeg_lean PROPERTIES PREFIX "" OUTPUT_NAME thimble-ffmpeg-lean LINK_DEPENDS ${link_options}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/thimble)
