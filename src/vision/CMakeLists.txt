thimble_part(vision thimble_base)
# Its loops are written for the vectoriser.
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
