find_package(nlohmann_json 3 REQUIRED)

# All that reads or holds a client's bytes. It needs neither sockets nor the engine, so it is cheap to fuzz.
file(GLOB intake_sources CONFIGURE_DEPENDS intake/*.cpp)
add_library(thimble_server_intake STATIC ${intake_sources})
target_link_libraries(thimble_server_intake PUBLIC thimble_media PRIVATE nlohmann_json::nlohmann_json)
thimble_small(thimble_server_intake intake/frigate_request.cpp)

option(THIMBLE_SERVER "Build `thimble serve`, which needs libmicrohttpd and libzmq's header" ON)
if(NOT THIMBLE_SERVER)
  return()
endif()

pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
find_path(THIMBLE_ZMQ_INCLUDE_DIR zmq.h REQUIRED)

file(READ page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
configure_file(page.h.in generated/server/page.h @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(thimble_server STATIC ${sources})
target_include_directories(thimble_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(thimble_server SYSTEM PRIVATE ${THIMBLE_ZMQ_INCLUDE_DIR})
target_link_libraries(thimble_server PUBLIC thimble_tasks thimble_server_intake PRIVATE PkgConfig::microhttpd
                      ${CMAKE_DL_LIBS})
set_property(SOURCE routes.cpp APPEND PROPERTY COMPILE_DEFINITIONS THIMBLE_VERSION="${PROJECT_VERSION}")
thimble_small(thimble_server)
