// What bounds a ledger, and how much of that is gone before anything is claimed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace thimble::budget {

// What a budget is about.
enum class Scope {
  objects,  // What thimble allocates and maps for some objects of the library, in someone else's process.
  process,  // The peak resident set of the whole process, as the command promises.
  device,   // The networks' memory on a GPU.
};

struct Limit {
  enum class Kind { none, budget, cgroup, device };

  std::size_t bytes = SIZE_MAX;
  Kind kind = Kind::none;
  std::string device;                  // Its name, if the limit is not on the host.
  std::size_t cache_bytes = SIZE_MAX;  // What a cgroup has beyond `bytes`, for the page cache.
};

// All that is neither a claim nor a network's weights and arena.
struct Footprint {
  // The process as it is, with all of its code resident. For Scope::objects, only the graphs and the threads' stacks.
  std::size_t code_bytes = 0;
  // The part of that which is charged because it is mapped, but which no run is expected to touch.
  std::size_t idle_code_bytes = 0;
  // What loading took. No later thrift can bring the peak below it.
  std::size_t earlier_peak_bytes = 0;
};

// `loaded_weight_bytes` are resident now, and are left out because the ledger counts them itself. No arena may exist.
Footprint measure_process(std::size_t loaded_weight_bytes);

// The tighter of the budget, which is 0 for none, and what the cgroup has left. The group has already been charged for
// `held_bytes`, which the limit must cover again.
Limit host_limit(std::size_t budget_bytes, std::size_t held_bytes);

// The same, where the device has `free_bytes` besides what we hold on it.
Limit device_limit(std::size_t budget_bytes, std::string device, std::size_t free_bytes, std::size_t held_bytes);

}  // namespace thimble::budget
