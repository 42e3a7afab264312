add_subdirectory(conv)
add_subdirectory(cuda)
