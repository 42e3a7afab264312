// The threads of a run, each with a workspace of its own.
#pragma once

#include <cstddef>

#include "base/arithmetic.h"
#include "base/function_ref.h"
#include "base/thread_pool.h"

namespace thimble::conv {

// Work shorter than this stays on the calling thread, which is quicker than sharing it.
inline constexpr double kLeastSharedNs = 3000;

// Rows and workspaces start on cache lines of their own.
inline constexpr std::size_t kCacheLineBytes = 64;

struct Workers {
  ThreadPool& pool;
  std::byte* workspace = nullptr;  // Aligned to a cache line, as is the stride.
  std::size_t stride_bytes = 0;

  using Range = FunctionRef<void(int begin, int end, std::byte* workspace)>;

  // Cuts units [0, count), which take about `total_ns` together, into ranges and runs them in parallel.
  // Ranges are no shorter than `least`, unless that would leave a thread idle.
  void share(int count, double total_ns, Range range, int least = 1) const;
};

// Hands out the parts of a workspace, each on its own cache lines. Without memory it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* take(std::size_t count) {
    T* part = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + bytes_) : nullptr;
    bytes_ += round_up(count * sizeof(T), kCacheLineBytes);  // NOLINT(bugprone-sizeof-expression): T can be a pointer.
    return part;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  std::size_t bytes_ = 0;
};

}  // namespace thimble::conv
