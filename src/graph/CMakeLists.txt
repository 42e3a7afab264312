thimble_part(graph thimble_base)
thimble_small(thimble_graph)
