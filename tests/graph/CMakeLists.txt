thimble_tests(graph unit thimble_graph)
