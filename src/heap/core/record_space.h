// A record is a sparse file, and writing to a hole through a mapping raises SIGBUS when the disk is full. So the
// writer asks for pages first, and a full disk only sends further stacks to the overflow row.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "heap/core/record_layout.h"
#include "heap/core/system_call.h"

namespace thimble::heap::record {

// Whether `count` more items can be written at the end of `section`.
template <class Item>
bool has_room(Header& header, const Section& section, std::size_t count, std::size_t page_bytes) {
  constexpr int kPopulateForWriting = 23;  // MADV_POPULATE_WRITE. Before Linux 5.14 it is refused with EINVAL.
  if (count > section.capacity - section.count) return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(items<Item>(header, section) + section.count);
  const std::uintptr_t end = begin + count * sizeof(Item);
  // The page that holds the item before has been asked for already.
  const std::uintptr_t first_new_page = (begin + page_bytes - 1) & ~(page_bytes - 1);
  if (first_new_page >= end) return true;
  const long result = advise_pages(reinterpret_cast<void*>(first_new_page), end - first_new_page, kPopulateForWriting);
  return result == 0 || result == -EINVAL;
}

// Lays out the open, empty file `descriptor` from `offset` on. Returns the record's size, or a negated error number.
long create(int descriptor, std::uint64_t offset, Header& header, std::uint32_t flags, std::size_t page_bytes);

}  // namespace thimble::heap::record
