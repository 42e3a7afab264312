// The benchmarks of whole networks. They load the plug-in as any program does, so with its host twin in that place, all
// but their figures can be tested without a GPU.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/check.h"
#include "tasks/device.h"

namespace thimble::bench {

inline tasks::Context open_gpu(Precision precision = Precision::half) {
  return tasks::open_context({.threads = 1, .precision = precision, .device = Device::cuda});
}

// The first run loads the kernels and the second records them. The others let the clocks rise.
inline int warm_up_runs(int timed_runs) { return std::clamp(timed_runs, 2, 5); }

inline double median(std::vector<double> values) {
  THIMBLE_CHECK(!values.empty());
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// A Markdown table of each layer's time with each shape of tile, beside the rule's choice.
void time_tiles(const std::string& model_path, int runs);
// For compute-sanitizer: one batch with each shape of tile, in each precision.
void launch_tiles(const std::string& model_path, int batch);

}  // namespace thimble::bench
