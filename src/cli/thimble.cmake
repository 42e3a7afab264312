thimble_program(thimble_cli thimble
  batch.cpp
  default_model.cpp
  helper_program.cpp
  main.cpp
  output_names.cpp
  pack_command.cpp
  progress_bar.cpp
)
target_link_libraries(thimble_cli PRIVATE thimble_media thimble_runtime)
target_compile_definitions(thimble_cli PRIVATE THIMBLE_VERSION="${PROJECT_VERSION}")
