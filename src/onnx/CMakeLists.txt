find_path(PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)

thimble_part(onnx thimble_ops thimble_graph)
thimble_small(thimble_onnx)
target_include_directories(thimble_onnx SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
