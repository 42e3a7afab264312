if(NOT TARGET thimble_ffmpeg)
  return()
endif()

thimble_tests(video system thimble_streams)
add_dependencies(video_tests thimble_ffmpeg)

add_library(mock_device MODULE mock_device.c)
target_compile_options(mock_device PRIVATE -fvisibility=default)

# The command is tested from Python, on files that FFmpeg's own program makes and on GStreamer's RTSP server.
foreach(topic files cameras file_budgets camera_budgets sources motion decoders)
  add_test(NAME Video.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${topic}_test.py)
  set_tests_properties(Video.${topic} PROPERTIES LABELS system
                       ENVIRONMENT "THIMBLE_PROGRAM=$<TARGET_FILE:thimble_cli>;MOCK_DEVICE=$<TARGET_FILE:mock_device>")
endforeach()

add_library(mock_jetson MODULE mock_jetson.c)
target_compile_options(mock_jetson PRIVATE -fvisibility=default)
pkg_check_modules(AVCODEC REQUIRED IMPORTED_TARGET libavcodec libavutil)
target_link_libraries(mock_jetson PRIVATE PkgConfig::AVCODEC ${CMAKE_DL_LIBS})
# It finds FFmpeg's functions by name.
target_link_options(mock_jetson PRIVATE LINKER:--no-as-needed)
set_property(TEST Video.decoders APPEND PROPERTY ENVIRONMENT MOCK_JETSON=$<TARGET_FILE:mock_jetson>)
