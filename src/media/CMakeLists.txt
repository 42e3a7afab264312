find_path(THIMBLE_JPEG_INCLUDE_DIR jpeglib.h REQUIRED)
find_path(THIMBLE_PNG_INCLUDE_DIR png.h REQUIRED)
find_path(THIMBLE_YAML_INCLUDE_DIR yaml.h REQUIRED)

thimble_part(media thimble_report thimble_vision)
target_include_directories(thimble_media SYSTEM PRIVATE ${THIMBLE_JPEG_INCLUDE_DIR} ${THIMBLE_PNG_INCLUDE_DIR}
                           ${THIMBLE_YAML_INCLUDE_DIR})
# These run once for a picture, or only for the rarer formats.
set_property(SOURCE decoder_process.cpp heif_boxes.cpp heif_layout.cpp piped_pictures.cpp signature.cpp source_kind.cpp
                    tiff_directory.cpp tiff_layout.cpp webp_layout.cpp
             APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

# Programs take the archives where they exist, as each shared library costs a process several private pages.
# Shared libraries cannot: distributions do not compile their archives for that.
set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
foreach(name jpeg png z yaml)
  find_library(THIMBLE_SHARED_${name} ${name} REQUIRED)
  find_library(THIMBLE_ARCHIVE_${name} NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(thimble_media INTERFACE $<IF:${is_program},${THIMBLE_ARCHIVE_${name}},${THIMBLE_SHARED_${name}}>)
endforeach()
