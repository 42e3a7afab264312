// How a network is to be run, whatever it is run on.
#pragma once

#include <cstddef>
#include <optional>

#include "kernels/kernel_set.h"
#include "model/network.h"
#include "plan/option.h"

namespace thimble::pipeline {

using model::load_network;
using model::make_network;
using model::NetworkPtr;

class Accelerator;
class Session;

struct Settings {
  std::size_t budget_bytes = 0;  // 0 for none.
  // Whether the budget bounds the process's peak resident set, as the command's does, or only what thimble holds.
  bool whole_process = false;
  int threads = 0;  // 0 for the default.
  // A second network that takes turns with this one. Its threads are used, and its plan comes out of the budget.
  Session* companion = nullptr;
  // Runs a detector in place of the CPU. It has a budget of its own, and the session makes no plan.
  Accelerator* accelerator = nullptr;

  // For tests and benchmarks.
  const kernels::KernelSet* kernels = nullptr;
  std::optional<plan::Dials> choice;  // Taken whatever the budget.
};

}  // namespace thimble::pipeline
