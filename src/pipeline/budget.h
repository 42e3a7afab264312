// Shares a budget out between the plan and everything else, and explains a refusal.
#pragma once

#include <cstddef>
#include <string_view>

#include "engine/engine.h"
#include "pipeline/settings.h"

namespace thimble::pipeline {

// What is needed besides the plan's weights and arena.
struct Overhead {
  // The process as it is, with all of its code resident; in the library, the graphs and thread stacks alone.
  std::size_t code_bytes = 0;
  std::size_t buffer_bytes = 0;  // Decoding, candidate boxes, or the caller's tensors.
  std::size_t earlier_peak_bytes = 0;
  // The part of the code that is charged because it is mapped, but that a run is not expected to touch.
  std::size_t idle_code_bytes = 0;
  std::size_t companion_bytes = 0;  // The weights and arena of Settings::companion.

  std::size_t expected_bytes() const { return bytes() - idle_code_bytes; }
  std::size_t bytes() const { return code_bytes + buffer_bytes + companion_bytes; }
};

// `held_weights` are resident now and count as the plan's. No arena may exist. `graph_bytes` is for the library.
Overhead measure_overhead(const Settings& settings, int threads, std::size_t graph_bytes, std::size_t held_weights);

struct Limit {
  std::size_t bytes = 0;   // For the overhead and the plan together.
  bool is_budget = false;  // Otherwise it is what the cgroup has left, or unbounded.
};

Limit find_limit(const Settings& settings, const Overhead& overhead, std::size_t held_weights);

// The budget to ask for so that `option` fits, with room for the small differences between one process and the next.
std::size_t budget_for(const plan::Option& option, const Overhead& overhead);

[[noreturn]] void refuse(std::string_view model_name, const engine::Executable& planner, const Overhead& overhead,
                         const Limit& limit);

}  // namespace thimble::pipeline
