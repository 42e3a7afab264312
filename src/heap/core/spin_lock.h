// A lock for a few dozen instructions inside malloc. It can fail: if its holder is suspended for good, say by a signal
// handler that allocates, the measurement loses events instead of the program hanging.
#pragma once

#include <atomic>
#include <cstdint>

#include "heap/core/system_call.h"

#if __has_include(<sys/single_threaded.h>) && !defined(THIMBLE_WITHOUT_C_LIBRARY)
#include <sys/single_threaded.h>
#define THIMBLE_HAS_ONE_THREAD (__libc_single_threaded != 0)
#else
#define THIMBLE_HAS_ONE_THREAD false
#endif

namespace thimble::heap {

// Paces a wait: spins, yields, then sleeps, which lets a holder of lower priority run.
class Patience {
 public:
  // False after some seconds. They are counted in naps, so a process that is stopped and continued does not give up.
  bool wait() {
    if (round_ < kSpinRounds) {
      // Long enough for the holder to make several calls while the memory is in its cache.
      for (int i = 0; i < 64 << round_; ++i) relax();
    } else if (round_ < kSpinRounds + kYieldRounds) {
      system_call(SYS_sched_yield);
    } else {
      const timespec nap = {0, 200'000};
      system_call(SYS_nanosleep, word(&nap));
    }
    return ++round_ < kRounds;
  }

 private:
  static constexpr int kSpinRounds = 4;
  static constexpr int kYieldRounds = 16;
  static constexpr int kRounds = 20'000;

  static void relax() {
#if defined(__x86_64__)
    asm volatile("pause");
#else
    asm volatile("isb");
#endif
  }

  int round_ = 0;
};

// All zeroes is an open lock.
class SpinLock {
 public:
  // No holder starts a thread, so a process with one has nobody to keep out.
  [[nodiscard]] bool lock() { return THIMBLE_HAS_ONE_THREAD || try_lock() || wait_and_lock(); }
  void unlock() { state_.store(kOpen, std::memory_order_release); }

 private:
  // kStuck is held, and spares later callers the wait that another has given up.
  enum : std::uint32_t { kOpen, kHeld, kStuck };

  bool try_lock() {
    std::uint32_t expected = kOpen;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }

  [[gnu::noinline]] bool wait_and_lock() {
    for (Patience patience; state_.load(std::memory_order_relaxed) != kStuck;) {
      if (!patience.wait()) {
        std::uint32_t expected = kHeld;
        state_.compare_exchange_strong(expected, kStuck, std::memory_order_relaxed);
        return false;
      }
      if (state_.load(std::memory_order_relaxed) == kOpen && try_lock()) return true;
    }
    return false;
  }

  std::atomic<std::uint32_t> state_;
};

class Locked {
 public:
  explicit Locked(SpinLock& lock) : lock_(lock.lock() ? &lock : nullptr) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    if (lock_ != nullptr) lock_->unlock();
  }

  explicit operator bool() const { return lock_ != nullptr; }

 private:
  SpinLock* lock_;
};

}  // namespace thimble::heap
