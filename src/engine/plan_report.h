// A plan described for people: where an engine's bytes go, layer by layer and over time.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "graph/shape.h"

namespace thimble::engine {

struct LayerReport {
  std::string name;
  std::string operators;
  std::string algorithm;
  int rows = 0;
  int band_rows = 0;
  int steps = 0;
  bool is_banded = true;         // False for a node that runs on whole tensors.
  bool is_tuned = true;          // False for one that runs on its plain implementation.
  std::size_t live_bytes = 0;    // The most that the arena holds while it runs.
  std::size_t weight_bytes = 0;  // Those that stay in memory.
  std::size_t read_bytes = 0;    // Those that are streamed, once for each of its steps.
  double multiply_adds = 0;
  double modelled_ns = 0;
  bool is_on_host = false;  // The engine is another device's, and leaves this layer to the CPU.
  std::string types;        // What it computes in, such as "int8" or "float32, float16 weights".
};

// An engine may leave the layers, the timeline and the holders empty.
struct PlanReport {
  struct Moment {
    int layer = 0;
    double end_ns = 0;  // By the cost model.
    std::size_t live_bytes = 0;
  };
  struct Holder {
    std::string tensor;
    std::size_t bytes = 0;
  };

  std::string target;  // The instruction set, or the device.
  int threads = 1;
  std::vector<graph::Shape> input_shapes;
  std::vector<LayerReport> layers;  // One for each of the program's stages.

  // These three add up to the option's bytes.
  std::size_t weight_bytes = 0;
  std::size_t arena_bytes = 0;
  std::size_t bookkeeping_bytes = 0;  // The plan's steps and its table of rows.

  std::size_t shared_weight_bytes = 0;  // The part of the weights that is mapped from a packed file.
  std::size_t workspace_bytes = 0;      // The part of the arena that the threads work in.
  std::size_t read_bytes = 0;           // What each run reads from a packed file.
  double modelled_ns = 0;

  std::vector<Moment> timeline;  // One for each step.
  std::size_t peak_moment = 0;
  std::vector<Holder> holders;  // At the peak, largest first.
};

}  // namespace thimble::engine
