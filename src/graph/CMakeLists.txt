thimble_part(graph thimble_base)
