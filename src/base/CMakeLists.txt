find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)

thimble_part(base Threads::Threads)
target_include_directories(thimble_base SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
