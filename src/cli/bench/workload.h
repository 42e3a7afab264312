// What `thimble bench` times: one run of a model, from tensors to tensors or from decoded pixels to boxes.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "report/json.h"
#include "tasks/detect.h"

namespace thimble::cli {

class Workload {
 public:
  virtual ~Workload() = default;

  // The first call also plans and loads.
  virtual void run() = 0;
  // Called once the first result has been timed.
  virtual void settle() {}

  virtual tasks::Session& session() = 0;
  virtual std::string description() const = 0;
  // Adds keys by which a script can tell that the last run computed the right thing.
  virtual void write_result(report::JsonWriter& json) const = 0;
};

// Inputs hold fixed pseudo-random values. With a budget, a detector gets the plan that `detect` would choose, since
// its whole input and output, which `detect` never holds, would take most of that budget.
std::unique_ptr<Workload> make_tensor_workload(const model::NetworkPtr& network, const tasks::Settings& settings,
                                               const tasks::DetectOptions& options);

// The first run decodes the file as `detect` does, and so fixes the plan. Later runs read its pixels from memory.
std::unique_ptr<Workload> make_picture_workload(const model::NetworkPtr& network, const tasks::Settings& settings,
                                                const tasks::DetectOptions& options, const std::string& path);

}  // namespace thimble::cli
