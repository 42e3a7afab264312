find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

thimble_part(runtime thimble_plan thimble_onnx)
target_include_directories(thimble_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
