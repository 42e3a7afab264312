thimble_tests(plan unit thimble_cpu test_graph)
