# What the lean program and the full one share; see edition.h.
add_library(thimble_commands OBJECT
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
  picture_budget.cpp
  plan_command.cpp
  plan_html.cpp
  plan_json.cpp
  plan_text.cpp
  progress_bar.cpp
  run_command.cpp
  run_stats.cpp
  video_options.cpp
)
target_link_libraries(thimble_commands PUBLIC thimble_command_line thimble_pipeline)
target_compile_definitions(thimble_commands PRIVATE THIMBLE_VERSION="${PROJECT_VERSION}")

# The loop over videos and cameras. Its users also have batch.cpp and output_names.cpp.
add_library(thimble_video_sources STATIC video_budget.cpp video_sources.cpp)
target_link_libraries(thimble_video_sources PUBLIC thimble_command_line thimble_pipeline thimble_video)
if(TARGET thimble_ffmpeg)
  add_dependencies(thimble_video_sources thimble_ffmpeg)
endif()

add_library(thimble_gpu_option STATIC gpu.cpp)
target_link_libraries(thimble_gpu_option PUBLIC thimble_command_line thimble_pipeline)
if(TARGET thimble_cuda_plugin)
  add_dependencies(thimble_gpu_option thimble_cuda_plugin)
endif()

thimble_program(thimble_cli thimble edition_lean.cpp)
thimble_program(thimble_full libexec/thimble/thimble-full detect_video.cpp edition_full.cpp pack_command.cpp)
target_link_libraries(thimble_full PRIVATE thimble_gpu_option thimble_video_sources)
add_dependencies(thimble_cli thimble_full)

thimble_small(thimble_commands)
foreach(program thimble_cli thimble_full)
  thimble_small(${program})
  target_link_libraries(${program} PRIVATE thimble_commands)
endforeach()
