// How readily the motion gate lets the network look.
#pragma once

namespace thimble::streams {

inline constexpr double kMostMotionSeconds = 3600;

struct MotionOptions {
  float sensitivity = 0.5F;      // From 0 to 1. Each half more halves the least change that counts.
  double heartbeat_seconds = 2;  // The network looks at least this often,
  double hold_seconds = 0.5;     // and at every frame for this long after a change.
};

// Throws if an option is out of range.
void check(const MotionOptions& options);

}  // namespace thimble::streams
