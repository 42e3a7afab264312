thimble_part(plan thimble_ops)
