// The commands come in three programs, because a budget is charged for all code that is mapped. `thimble` is the lean
// one. For what it lacks, such as the picture encoders, it starts again as libexec/thimble/thimble-full, and for a
// tight budget as thimble-static, which is the lean one with no shared library.
#pragma once

#include "base/error.h"
#include "cli/args/command_line.h"
#include "media/annotate.h"
#include "tasks/device.h"

namespace thimble::cli {

struct VideoDetection;

struct Edition {
  enum class Kind { lean, full, static_twin };

  Kind kind = Kind::lean;
  // What only the full program has. In the others, each is null.
  void (*define_pack)(Command&) = nullptr;
  decltype(&media::save_annotated) save_annotated = nullptr;
  void (*detect_in_video)(const VideoDetection&) = nullptr;
  decltype(&tasks::open_context) open_context = nullptr;
};

extern const Edition kEdition;

// Starts the command again, from its first argument. Call it before anything has been read from a pipe or written.
[[noreturn]] void restart_as(std::string_view edition);
[[noreturn]] inline void become_full_program() { restart_as("full"); }

// Only the full program can load the GPU's plug-in. The first is called as early as restart_as() must be.
inline void restart_if_gpu_is_wanted(const tasks::Settings& settings) {
  if (tasks::tries_gpu(settings) && kEdition.open_context == nullptr) become_full_program();
}
inline tasks::Context context_for(const tasks::Settings& settings) {
  if (!tasks::tries_gpu(settings)) return tasks::Context(settings);
  THIMBLE_CHECK(kEdition.open_context != nullptr);
  return kEdition.open_context(settings);
}

}  // namespace thimble::cli
