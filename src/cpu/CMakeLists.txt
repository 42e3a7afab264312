thimble_part(cpu thimble_engine)
file(GLOB stages CONFIGURE_DEPENDS stages/*.cpp)
thimble_small(thimble_cpu equal_rows.cpp executor.cpp ${stages})
# A grey picture's samples are then the same on every CPU.
set_property(SOURCE stages/boundary.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
# Its loops are written for the vectoriser, and must round alike in their vector and scalar parts.
set_property(SOURCE stages/normalise.cpp APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> -ffp-contract=off)
