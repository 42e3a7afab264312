thimble_part(conv thimble_kernels)
