option(THIMBLE_WATCH "Build `thimble watch`, which needs the server, FFmpeg, SQLite, libmosquitto and libcurl's header" ON)
if(NOT THIMBLE_WATCH OR NOT TARGET thimble_server OR NOT TARGET thimble_ffmpeg)
  return()
endif()

pkg_check_modules(watch_libraries REQUIRED IMPORTED_TARGET libmicrohttpd libmosquitto>=2 sqlite3>=3.32)
find_path(THIMBLE_CURL_INCLUDE_DIR curl/curl.h REQUIRED)

file(READ page/page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html)
configure_file(page/page_html.h.in generated/watch/page/page_html.h @ONLY)

thimble_part(watch thimble_streams thimble_server)
target_include_directories(thimble_watch PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(thimble_watch SYSTEM PRIVATE ${THIMBLE_CURL_INCLUDE_DIR})
target_link_libraries(thimble_watch PRIVATE PkgConfig::watch_libraries ${CMAKE_DL_LIBS})
thimble_small(thimble_watch)
