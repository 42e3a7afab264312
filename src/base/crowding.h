// Notices that a thread is sharing its core with another that is busy.
#pragma once

#include <chrono>

namespace thimble {

// One for each thread.
class CrowdingMeter {
 public:
  // Call it after each piece of work, with the time that it took by the clock. True if the scheduler kept the thread
  // waiting for much of the last few tens of milliseconds of work. Only then does it ask the kernel anything.
  bool is_crowded_after(std::chrono::nanoseconds work);

 private:
  std::chrono::nanoseconds work_{0};
  std::chrono::nanoseconds processor_time_{0};
  long preemptions_ = 0;
};

}  // namespace thimble
