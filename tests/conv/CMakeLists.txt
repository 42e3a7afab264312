thimble_tests(conv unit thimble_conv)
