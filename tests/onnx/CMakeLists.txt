thimble_tests(onnx unit test_graph test_onnx_writer)
add_subdirectory(conformance)
