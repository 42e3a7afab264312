find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)

thimble_part(base Threads::Threads ${CMAKE_DL_LIBS})
thimble_small(thimble_base byte_reader.cpp float16.cpp thread_pool.cpp)
target_include_directories(thimble_base SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
set_property(SOURCE plugin.cpp APPEND PROPERTY COMPILE_DEFINITIONS THIMBLE_VERSION="${PROJECT_VERSION}")
