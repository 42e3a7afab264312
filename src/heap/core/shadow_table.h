// The small live blocks, which are nearly all of them. Every 16 bytes of the heap have a word of their own here, so
// there is no search, no lock, and as much locality as the program has. It takes at most a quarter of the pages that
// hold small blocks. All zeroes is an empty table.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/core/block.h"
#include "heap/core/table_pages.h"

namespace thimble::heap {

// Only the thread that holds a block touches its word, and the allocator orders that with the block's next holder.
class ShadowTable {
 public:
  static constexpr std::uint64_t kLargestBytes = 1024;

  // Lookup::kFailed if the block has to be kept elsewhere.
  Lookup insert(std::uintptr_t address, Block block, Block& replaced, TablePages& pages) {
    if (block.bytes > kLargestBytes || address % kGranuleBytes != 0) return Lookup::kFailed;
    std::uint32_t* word = find(address);
    if (word == nullptr) [[unlikely]] {
      word = make_room(address, pages);
      if (word == nullptr) return Lookup::kFailed;
    }
    const std::uint32_t old = *word;
    *word = static_cast<std::uint32_t>((block.bytes + 1) << kSiteBits | block.site);
    return unpack(old, replaced);
  }

  Lookup remove(std::uintptr_t address, Block& removed) {
    std::uint32_t* const word = address % kGranuleBytes == 0 ? find(address) : nullptr;
    if (word == nullptr) return Lookup::kAbsent;
    const std::uint32_t old = *word;
    *word = 0;
    return unpack(old, removed);
  }

  // No other thread may be using the table.
  void clear(TablePages& pages) {
    for (std::atomic<Region*>& slot : regions_) {
      Region* const region = slot.load();
      if (region == nullptr) continue;
      for (const auto& used : region->used) pages.held_bytes -= used ? kSheetBytes : 0;
      unmap_pages(slot.exchange(nullptr), sizeof(Region));
    }
  }

 private:
  static constexpr std::size_t kGranuleBytes = 16;
  static constexpr std::size_t kRegionWords = 1 << 20;
  static constexpr std::size_t kRegionSlots = 4096;
  // Use is noted by the sheet: to report the table's size, and so that a lookup never touches a new page.
  static constexpr std::size_t kSheetBytes = 4096;
  static constexpr std::size_t kSheetWords = kSheetBytes / sizeof(std::uint32_t);

  struct Region {
    std::uintptr_t number;
    std::atomic<bool> used[kRegionWords / kSheetWords];
    alignas(kSheetBytes) std::uint32_t words[kRegionWords];
  };

  static std::uintptr_t region_of(std::uintptr_t address) { return address / kGranuleBytes / kRegionWords; }
  static std::size_t word_of(std::uintptr_t address) { return address / kGranuleBytes % kRegionWords; }

  static Lookup unpack(std::uint32_t word, Block& block) {
    if (word == 0) return Lookup::kAbsent;
    block = {(word >> kSiteBits) - 1, word & ((1U << kSiteBits) - 1)};
    return Lookup::kPresent;
  }

  std::uint32_t* find(std::uintptr_t address) const {
    Region* const region = regions_[region_of(address) % kRegionSlots].load(std::memory_order_acquire);
    if (region == nullptr || region->number != region_of(address)) return nullptr;
    const std::size_t index = word_of(address);
    return region->used[index / kSheetWords].load(std::memory_order_relaxed) ? &region->words[index] : nullptr;
  }

  // Null if there is no memory, or another region has the slot.
  [[gnu::noinline]] std::uint32_t* make_room(std::uintptr_t address, TablePages& pages) {
    std::atomic<Region*>& slot = regions_[region_of(address) % kRegionSlots];
    Region* region = slot.load(std::memory_order_acquire);
    if (region == nullptr) {
      auto* const fresh = static_cast<Region*>(pages.reserve(sizeof(Region)));
      if (fresh == nullptr) return nullptr;
      fresh->number = region_of(address);
      if (slot.compare_exchange_strong(region, fresh)) {
        region = fresh;
      } else {
        unmap_pages(fresh, sizeof(Region));
      }
    }
    if (region->number != region_of(address)) return nullptr;
    if (!region->used[word_of(address) / kSheetWords].exchange(true)) pages.charge(kSheetBytes);
    return &region->words[word_of(address)];
  }

  std::atomic<Region*> regions_[kRegionSlots]{};
};

}  // namespace thimble::heap
