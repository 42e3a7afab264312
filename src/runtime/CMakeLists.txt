find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

thimble_part(runtime thimble_plan thimble_onnx)
thimble_small(thimble_runtime even_rows.cpp executor.cpp packed_checksum.cpp)
target_include_directories(thimble_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
