#pragma once

#include <cstddef>
#include <string_view>

#include "base/function_ref.h"

namespace thimble::tasks::quantizer {

// Called before each picture or frame. `done` is 0 whenever a stage begins. It may throw, which ends the work.
using Progress = FunctionRef<void(std::string_view stage, std::size_t done, std::size_t total)>;

// Counts the pictures of one stage.
class Stage {
 public:
  Stage(Progress progress, std::string_view name, std::size_t total)
      : progress_(progress), name_(name), total_(total) {}

  void step() { progress_(name_, done_++, total_); }

 private:
  Progress progress_;
  std::string_view name_;
  std::size_t total_;
  std::size_t done_ = 0;
};

}  // namespace thimble::tasks::quantizer
