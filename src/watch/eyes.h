// The networks of the cameras that have one model: plates, or any detector.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tasks/gpu_use.h"
#include "vision/tracker.h"
#include "watch/config/config.h"

namespace thimble::watch {

// Gives the network of a file, which it may have loaded already.
using LoadNetwork = FunctionRef<model::NetworkPtr(const std::string& path)>;

class Eyes {
 public:
  // Checks the models. Nothing is loaded until its task is prepared.
  Eyes(const tasks::Context& context, const ModelConfig& config, bool reads_plates, LoadNetwork load);

  const std::string& fingerprint() const { return fingerprint_; }
  tasks::DetectTask& task() { return plates_ ? plates_->detect_task() : objects_.value(); }
  std::span<const std::string> warnings() const { return plates_ ? plates_->warnings() : objects_.value().warnings(); }
  std::string label(int class_index) const { return plates_ ? "plate" : objects_.value().names().name(class_index); }
  // `label` is in lower case.
  bool can_see(const std::string& label) const;
  void add_to(tasks::GpuUse& use);

  // `tracker` is the camera's, for objects, and `seconds` have passed since its last frame. Until the next call.
  std::span<const Seen> look(const tasks::PictureSource& frame, vision::Tracker& tracker, double seconds);

 private:
  const std::string fingerprint_;
  std::optional<tasks::PlateTask> plates_;
  std::optional<tasks::DetectTask> objects_;
  std::vector<Seen> seen_;
  std::vector<Detection> scaled_;
};

}  // namespace thimble::watch
