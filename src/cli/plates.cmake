file(GLOB plates_sources CONFIGURE_DEPENDS plates_*.cpp)
thimble_program(thimble_plates libexec/thimble/thimble-plates ${plates_sources}
  batch.cpp
  class_names.cpp
  detection_files.cpp
  detection_formats.cpp
  model_options.cpp
  output_names.cpp
  picture_budget.cpp
  progress_bar.cpp
  run_stats.cpp
)
thimble_small(thimble_plates)
target_link_libraries(thimble_plates PRIVATE thimble_pipeline)
