thimble_part(passes thimble_ops)
thimble_small(thimble_passes)
