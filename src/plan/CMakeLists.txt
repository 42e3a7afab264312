thimble_part(plan thimble_program)
thimble_small(thimble_plan placement.cpp schedule.cpp)
