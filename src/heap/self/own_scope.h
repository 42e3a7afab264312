// Measures the heap of this very process, which was neither linked with the hooks nor started with them, as Python is
// not. While any scope is open, the GOT slots of the allocation functions lead to the hooks, as under `mem attach`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "heap/library/meter.h"

namespace thimble::heap {

// Blocks from before the scope are left out, so freeing them lowers nothing.
struct OwnUsage {
  Gauge heap{};
  Gauge mapped{};
  std::uint64_t peak_rss_bytes = 0;  // Of the process, since it started: the kernel keeps no other.
  std::vector<std::string> not_seen;
};

// Counts the calls of all threads. Scopes may nest and overlap. In a child of fork(), the parent's count no more.
class OwnScope {
 public:
  // Throws if the process's allocator cannot be hooked.
  OwnScope();
  OwnScope(const OwnScope&) = delete;
  OwnScope& operator=(const OwnScope&) = delete;
  ~OwnScope();

  // So far.
  OwnUsage usage() const;

  // For the hooks, which hold the lock of the list of scopes.
  struct Counts {
    std::uint32_t serial = 0;  // Each block carries that of the newest scope at its allocation.
    Gauge heap{};
    Gauge mapped{};
    Counts* next = nullptr;
  };

 private:
  Counts counts_;
  std::uint64_t lost_before_ = 0;
  std::size_t gaps_before_ = 0;
};

}  // namespace thimble::heap
