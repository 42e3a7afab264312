find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

thimble_part(model thimble_onnx thimble_passes thimble_program)
thimble_small(thimble_model packed_checksum.cpp)
target_include_directories(thimble_model SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
