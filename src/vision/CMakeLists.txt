thimble_part(vision thimble_graph)
