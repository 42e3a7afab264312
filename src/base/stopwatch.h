#pragma once

#include <chrono>

namespace thimble {

// Runs from when it is made.
class Stopwatch {
 public:
  double elapsed_ns() const { return std::chrono::duration<double, std::nano>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

}  // namespace thimble
