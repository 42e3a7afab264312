thimble_part(convlib thimble_conv)
target_sources(thimble_library PRIVATE $<TARGET_OBJECTS:thimble_convlib>)
