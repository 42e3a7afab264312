thimble_tests(cpu unit thimble_cpu test_graph)
