// The hooks get into a process by four routes: the preloaded probe, the library behind thimble/memory.h, the agent
// that `mem attach` loads, and the Python module. Each is a binary of its own, and defines these functions for
// hooks.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/core/block_table.h"
#include "heap/core/events.h"
#include "heap/core/functions.h"
#include "heap/core/range_set.h"

namespace thimble::heap {

// All zeroes is empty; the route sets `page_bytes`.
struct LiveMemory {
  BlockTable blocks;
  SpinLock mappings_lock;
  RangeSet mappings;
  TablePages pages;
  std::size_t page_bytes;
};

namespace route {

// The definition that the program would have reached without us. Null only for Function::kUsableSize.
void* next(Function function);

// Null if this call is only to be passed on. Otherwise the functions below may be called until leave().
LiveMemory* enter();
void leave();

std::uint32_t site_of(const void* return_address);
std::uint32_t mapping_site_of(const void* return_address);
void count_allocation(std::uint64_t bytes, std::uint32_t site);
void count_free(std::uint64_t bytes, std::uint32_t site);
void count(Event event, std::uint64_t bytes = 0, std::uint32_t site = 0);

}  // namespace route
}  // namespace thimble::heap
