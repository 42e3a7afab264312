thimble_tests(vision unit thimble_vision)
