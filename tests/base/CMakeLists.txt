thimble_tests(base unit thimble_base)
