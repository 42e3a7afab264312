thimble_part(vision thimble_base)
# Its loops are written for the vectoriser.
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_source_files_properties(box_motion.cpp shapes.cpp stored_shapes.cpp tiles.cpp tracker.cpp turned_box.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
