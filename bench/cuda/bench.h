// The parts of the GPU benchmark. Each prints Markdown tables.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "cuda/on_device.h"

namespace thimble::bench {

struct Timing {
  double wall_ms;
  double cpu_ms;  // Of the whole process.
};

// The contenders take turns. A turn repeats the work for at least `turn_ms`, and then waits for the device.
// Gives the medians for one run of each.
std::vector<Timing> time_in_turns(cuda::Device& device, const std::vector<std::function<void()>>& contenders,
                                  double turn_ms);

void print_line(const std::string& text);

void time_convolutions(cuda::Device& device, int batch);
void time_frames(cuda::Device& device);
// With no path, on YOLOv5n's layers with random weights.
void time_detector(cuda::Device& device, const std::string& model_path);

}  // namespace thimble::bench
