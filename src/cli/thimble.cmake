thimble_program(thimble_cli thimble
  batch.cpp
  bench_command.cpp
  bench_workload.cpp
  class_names.cpp
  classify_command.cpp
  default_model.cpp
  detect_command.cpp
  detection_files.cpp
  detection_formats.cpp
  helper_program.cpp
  main.cpp
  model_options.cpp
  output_names.cpp
  pack_command.cpp
  picture_budget.cpp
  plan_command.cpp
  plan_html.cpp
  plan_json.cpp
  plan_text.cpp
  progress_bar.cpp
  run_command.cpp
  run_stats.cpp
)
thimble_small(thimble_cli)
target_link_libraries(thimble_cli PRIVATE thimble_pipeline)
target_compile_definitions(thimble_cli PRIVATE THIMBLE_VERSION="${PROJECT_VERSION}")
