// What the machine and the container allow this process, and how much memory it holds. All of it comes from /proc and
// the cgroup file systems; where those are absent there is no limit, and sizes are 0.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace thimble {

// The smaller of the affinity mask and the CPU quota, rounded up to whole cores.
int default_thread_count();

struct MemoryLimit {
  std::uint64_t limit_bytes = 0;
  std::uint64_t available_bytes = 0;  // What the group can still take, counting the kernel's caches as free.
};

// These two look at the process's cgroup and all above it, in version 1 or 2, and give the tightest.
// Tests pass a folder that stands in for "/" as `root`.
std::optional<MemoryLimit> cgroup_memory_limit(const std::string& root = {});
std::optional<double> cgroup_cpu_quota(const std::string& root = {});

struct ResidentSet {
  std::uint64_t current_bytes = 0;
  std::uint64_t peak_bytes = 0;       // Since exec, unlike getrusage()'s figure.
  std::uint64_t anonymous_bytes = 0;  // The part that no other process can share.
};

ResidentSet resident_set();

// Both are of one reading, so a page that comes in meanwhile is in one or the other. Reading runs code, and so brings
// pages in: with resident_set() in place of the first, their sum would differ from one start to the next.
struct MappedSet {
  std::uint64_t resident_bytes = 0;
  std::uint64_t untouched_file_bytes = 0;  // The most that running more of the program's code can add.
};

MappedSet mapped_set();

// For programs, not libraries. Otherwise freed frames and tensors stay resident, and each thread gets a heap of its
// own.
void keep_heap_small();

// Takes what malloc holds free out of the resident set. It can keep 64 MiB of blocks that were large and short-lived.
void release_free_heap();

}  // namespace thimble
