// How `mem run` and the probe talk: through the environment on the way in, and a folder of files on the way out.
#pragma once

#include <atomic>
#include <cstdint>

namespace thimble::heap {

// "<1 for stacks, or 0>,<overhead bytes>,<folder>"
inline constexpr char kSettingsVariable[] = "THIMBLE_PROBE";

// Files are named "<pid>-<CLOCK_MONOTONIC ns><ending>".
inline constexpr char kRecordEnding[] = ".heap";
// A symbolic link to a program that the process went on to run. If no later record has its pid, it was not measured.
inline constexpr char kLaunchEnding[] = ".launch";

// The file, mapped by all, through which processes reach the watcher. heap/watch/tree_watch.h tells why they do.
inline constexpr char kBoardName[] = "watcher";

struct Board {
  static constexpr std::uint32_t kArrivals = 2048;

  // Names a record. `pid` is written last, and the watcher clears it.
  struct Arrival {
    std::atomic<std::uint64_t> pid;
    std::uint64_t start_ns;
  };

  // Two futexes. The watcher sleeps on the first, and a process that has asked on the second.
  std::atomic<std::uint32_t> calls;
  std::atomic<std::uint32_t> replies;
  std::atomic<std::uint32_t> is_watched;  // Cleared by the watcher as it ends, or by whoever waited for it in vain.
  std::atomic<std::uint32_t> arrival_count;
  std::uint64_t pid_namespace;  // The watcher's, by inode. In any other, a process's id would mean another process.
  Arrival arrivals[kArrivals];  // A ring.
};

// The resident set is divided again once it is higher by this share.
inline constexpr std::uint64_t kResidentShares = 64;

}  // namespace thimble::heap
