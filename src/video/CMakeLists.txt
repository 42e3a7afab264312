thimble_part(video thimble_media)
set_property(SOURCE plugin.cpp APPEND PROPERTY COMPILE_DEFINITIONS THIMBLE_VERSION="${PROJECT_VERSION}")
