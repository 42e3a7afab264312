thimble_tests(budget unit thimble_budget)
