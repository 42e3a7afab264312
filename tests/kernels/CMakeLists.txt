thimble_tests(kernels unit thimble_kernels)
