thimble_part(report thimble_base)
