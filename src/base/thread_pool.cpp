#include "base/thread_pool.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>

#include "base/crowding.h"
#include "base/error.h"
#include "base/float_mode.h"

namespace thimble {
namespace {

// Long enough to bridge the gap between two steps of a network, short enough not to starve a busy machine.
constexpr std::chrono::microseconds kSpinTime{100};
// Finding out that the machine is still crowded costs a few per cent of this.
constexpr timespec kTimeAside{.tv_sec = 0, .tv_nsec = 500'000'000};
constexpr std::size_t kStackBytes = 512 * 1024;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

template <class Done>
bool spin_until(Done done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (done()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

void sleep_while_equal(std::atomic<std::uint32_t>& word, std::uint32_t value, const timespec* longest = nullptr) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, longest, nullptr, 0);
}

void wake_all(std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

// The owner of a share takes from its front and others from its back. Returns -1 when it is empty.
int claim(std::atomic<std::uint64_t>& unclaimed, bool from_front) {
  std::uint64_t range = unclaimed.load(std::memory_order_relaxed);
  for (;;) {
    const auto first = static_cast<std::uint32_t>(range);
    const auto end = static_cast<std::uint32_t>(range >> 32);
    if (first >= end) return -1;
    const std::uint64_t rest = from_front ? range + 1 : range - (std::uint64_t{1} << 32);
    if (unclaimed.compare_exchange_weak(range, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
      return static_cast<int>(from_front ? first : end - 1);
    }
  }
}

std::size_t checked_thread_count(int threads) {
  if (threads < 1 || threads > ThreadPool::kMaxThreads) {
    fail("the number of threads must be from 1 to {}, not {}", ThreadPool::kMaxThreads, threads);
  }
  return static_cast<std::size_t>(threads);
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(checked_thread_count(threads)) {
  workers_.reserve(shares_.size() - 1);
  // A small stack can never be given a huge page.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  // Workers inherit this mask, which leaves the program's signals to the program's own threads.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  const auto entry = [](void* erased) -> void* {
    auto* pool = static_cast<ThreadPool*>(erased);
    pool->work_until_stopped(pool->next_worker_++);
    return nullptr;
  };
  int status = 0;
  for (int i = 1; i < threads && status == 0; ++i) {
    pthread_t worker{};
    status = pthread_create(&worker, &attributes, entry, this);
    // Thread-local storage comes out of the stack, and some programs have more of it than that.
    if (status == EINVAL) status = pthread_create(&worker, nullptr, entry, this);
    if (status == 0) workers_.push_back(worker);
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  if (status != 0) {
    stop();
    errno = status;
    fail_with_errno("start", "a worker thread");
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = 1;
  wake_all(stopping_);
  ++generation_;
  wake_all(generation_);
  for (const pthread_t worker : workers_) pthread_join(worker, nullptr);
}

void ThreadPool::run(int count, Task task) {
  if (workers_.empty() || count <= 1) {
    for (int i = 0; i < count; ++i) task(i, 0);
    return;
  }
  // Which thread takes a task must not show in its result. Workers compute nothing else, so they keep the mode.
  const auto in_callers_mode = [task, mode = FloatMode::current()](int index, int thread) {
    if (thread != 0) mode.apply();
    task(index, thread);
  };
  const Task shared_task = in_callers_mode;
  task_ = &shared_task;
  unfinished_.store(static_cast<std::uint32_t>(count), std::memory_order_relaxed);
  const std::uint64_t parts = shares_.size();
  const auto boundary = [&](std::uint64_t part) {
    return (part * static_cast<std::uint64_t>(count) + parts - 1) / parts;
  };
  for (std::uint64_t part = 0; part < parts; ++part) {
    shares_[part].unclaimed.store(boundary(part) | boundary(part + 1) << 32, std::memory_order_release);
  }
  ++generation_;
  if (sleepers_ > 0) wake_all(generation_);

  work(0);
  if (spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) return;
  caller_sleeps_ = true;
  for (std::uint32_t left = unfinished_; left != 0; left = unfinished_) sleep_while_equal(unfinished_, left);
  caller_sleeps_ = false;
}

void ThreadPool::work(int thread) {
  const auto start = std::chrono::steady_clock::now();
  std::uint32_t finished = 0;
  for (int i = 0; i < threads(); ++i) {
    auto& share = shares_[static_cast<std::size_t>((thread + i) % threads())].unclaimed;
    // A claimed task keeps run() from returning, so `task_` is valid after a claim and only then.
    for (int task = claim(share, i == 0); task >= 0; task = claim(share, i == 0), ++finished) (*task_)(task, thread);
  }
  if (finished != 0 && unfinished_.fetch_sub(finished) == finished && caller_sleeps_) wake_all(unfinished_);
  constinit thread_local CrowdingMeter meter;
  if (meter.is_crowded_after(std::chrono::steady_clock::now() - start)) is_crowded_ = true;
}

// At least half of the threads go on: on a machine that is busy throughout, each still wins its share of a core.
void ThreadPool::stand_aside() {
  if (++standing_aside_ <= threads() / 2) sleep_while_equal(stopping_, 0, &kTimeAside);
  --standing_aside_;
}

void ThreadPool::work_until_stopped(int thread) {
  for (std::uint32_t seen = 0;;) {
    if (!spin_until([&] { return generation_.load(std::memory_order_acquire) != seen; })) {
      ++sleepers_;
      while (generation_ == seen) sleep_while_equal(generation_, seen);
      --sleepers_;
    }
    seen = generation_;
    if (stopping_ != 0) return;
    work(thread);
    if (is_crowded_ && is_crowded_.exchange(false)) stand_aside();
  }
}

}  // namespace thimble
