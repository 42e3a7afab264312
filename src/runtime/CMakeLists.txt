thimble_part(runtime thimble_plan)
