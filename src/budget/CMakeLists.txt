thimble_part(budget thimble_engine)
thimble_small(thimble_budget)
