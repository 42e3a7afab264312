thimble_tests(streams unit thimble_streams)
