thimble_part(program thimble_conv thimble_inspect)
thimble_small(thimble_program weights.cpp narrow_weights.cpp)
