# As an archive, so that only what `plates` and `serve` share with the other commands is linked.
add_library(thimble_command_parts STATIC $<TARGET_OBJECTS:thimble_commands> reader_options.cpp)
target_link_libraries(thimble_command_parts PUBLIC thimble_command_line thimble_pipeline)

file(GLOB plates_sources CONFIGURE_DEPENDS plates_*.cpp)
thimble_program(thimble_plates libexec/thimble/thimble-plates ${plates_sources} edition_lean.cpp)
thimble_small(thimble_plates)
target_link_libraries(thimble_plates PRIVATE thimble_gpu_option thimble_video_sources thimble_command_parts)
