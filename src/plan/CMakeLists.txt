thimble_part(plan thimble_ops)
thimble_small(thimble_plan placement.cpp schedule.cpp lower/head_decoder.cpp lower/head_stage.cpp)
