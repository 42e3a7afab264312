thimble_tests(ops unit test_graph)
