// Another processor that runs a detector's program from pixels to final boxes, in memory of its own.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/row_source.h"
#include "program/program.h"
#include "vision/letterbox.h"
#include "vision/nms.h"

namespace thimble::video {
struct Frame;
}

namespace thimble::pipeline {

struct BoxRules {
  float confidence = 0;
  bool every_class = false;
  std::span<const int> classes;  // All if empty.
  std::size_t most_candidates = 0;
  vision::NmsOptions nms;
};

// It serves one network, and one session at a time.
class Accelerator {
 public:
  struct Usage {
    std::string_view device;
    std::size_t weight_bytes = 0;
    std::size_t arena_bytes = 0;      // All else that it holds on the device.
    std::size_t resident_frames = 0;  // So far, those that were on the device already.
    bool is_recorded = false;         // Whether a run is now a single call of the driver.
  };

  virtual ~Accelerator() = default;

  // For the programs that are loaded from now on. `rules.classes` is borrowed.
  virtual void set_rules(const BoxRules& rules) = 0;

  // Does nothing while a program is loaded. Throws Error if it cannot run this one, and BudgetError if it does not fit.
  virtual void load(std::string_view model_name, const program::Program& program) = 0;
  virtual void unload() = 0;

  // `input` has the size of the network's input.
  virtual void run(RowSource& input) = 0;
  // Resizes the frame too. Does nothing and returns false if there is no room for it.
  virtual bool run(const video::Frame& frame, const vision::Letterbox& box) = 0;

  // Of the last run: suppressed, best first, and in pixels of the network's input.
  virtual std::span<const vision::Candidate> boxes() const = 0;
  virtual Usage usage() const = 0;
};

}  // namespace thimble::pipeline
