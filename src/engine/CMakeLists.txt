thimble_part(engine thimble_model thimble_plan)
thimble_small(thimble_engine)
