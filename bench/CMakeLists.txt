add_subdirectory(conv)
