// Sleeping on a word that processes share.
#pragma once

#include <linux/futex.h>

#include <atomic>
#include <climits>
#include <cstdint>

#include "heap/core/system_call.h"

namespace thimble::heap {

// Returns at once if the word is no longer `seen`. `most_ns` is under a second.
inline void wait_for_change(const std::atomic<std::uint32_t>& futex, std::uint32_t seen, long most_ns) {
  const timespec most = {0, most_ns};
  system_call(SYS_futex, word(&futex), FUTEX_WAIT, seen, word(&most));
}

inline void change_and_wake(std::atomic<std::uint32_t>& futex) {
  ++futex;
  system_call(SYS_futex, word(&futex), FUTEX_WAKE, INT_MAX);
}

}  // namespace thimble::heap
