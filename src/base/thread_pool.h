// Workers for short parallel loops. Nothing waits for a worker that has not claimed a task. One that is preempted
// with a task holds up the loop for a time slice, so when that keeps happening a worker stands aside for a while.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/function_ref.h"

namespace thimble {

class ThreadPool {
 public:
  static constexpr int kMaxThreads = 256;
  // What one worker's stack adds to the resident set.
  static constexpr std::size_t kResidentBytesPerWorker = 32 * 1024;

  // `thread` is below threads(), and no two tasks run with the same one at once. A task must not throw.
  using Task = FunctionRef<void(int task, int thread)>;

  // The caller is one of the `threads`, so a pool of one starts nothing.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Runs tasks 0 to count - 1 and returns when all are done, without allocating. One caller at a time.
  // Each thread starts on its own contiguous share, which keeps rows in the cache that wrote them.
  void run(int count, Task task);

 private:
  struct alignas(64) Share {
    std::atomic<std::uint64_t> unclaimed{0};  // First task in the low half, end in the high half.
  };

  void work_until_stopped(int thread);
  void work(int thread);
  void stand_aside();
  void stop();

  std::vector<Share> shares_;
  std::vector<pthread_t> workers_;
  std::atomic<int> next_worker_{1};
  alignas(64) std::atomic<std::uint32_t> generation_{0};
  const Task* task_ = nullptr;
  std::atomic<std::uint32_t> stopping_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<int> standing_aside_{0};
  std::atomic<bool> is_crowded_{false};
  alignas(64) std::atomic<std::uint32_t> unfinished_{0};
  std::atomic<bool> caller_sleeps_{false};
};

}  // namespace thimble
