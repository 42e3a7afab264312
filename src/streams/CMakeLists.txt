thimble_part(streams thimble_tasks)
thimble_small(thimble_streams clock_finder.cpp luma_grid.cpp motion_gate.cpp)
