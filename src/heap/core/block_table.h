// The live blocks. All zeroes is an empty table.
//
// Small ones are in a ShadowTable, and the rest in a hash table. Each MiB of address space belongs to one shard of
// that, so threads, which allocators give their own regions, seldom meet. A shard probes linearly and leaves no
// tombstones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/core/block.h"
#include "heap/core/shadow_table.h"
#include "heap/core/spin_lock.h"
#include "heap/core/table_pages.h"

namespace thimble::heap {

class BlockTable {
 public:
  // If the address is already there, its old block goes to `replaced`; except that a small block does not
  // notice a large one.
  Lookup insert(std::uintptr_t address, Block block, Block& replaced, TablePages& pages) {
    const Lookup small = small_.insert(address, block, replaced, pages);
    if (small != Lookup::kFailed) return small;
    const Lookup hashed = insert_hashed(address, block, replaced, pages);
    return hashed == Lookup::kAbsent ? small_.remove(address, replaced) : hashed;
  }

  Lookup remove(std::uintptr_t address, Block& removed) {
    return small_.remove(address, removed) == Lookup::kPresent ? Lookup::kPresent : remove_hashed(address, removed);
  }

  // No other thread may be using the table.
  void clear(TablePages& pages) {
    small_.clear(pages);
    for (Shard& shard : shards_) {
      pages.give_back(shard.entries, shard.capacity);
      shard.entries = nullptr;
      shard.count = shard.capacity = 0;
    }
  }

  template <class Visit>
  void for_each_lock(Visit visit) {
    for (Shard& shard : shards_) visit(shard.lock);
  }

 private:
  static constexpr int kShardBits = 6;
  static constexpr std::size_t kFirstCapacity = 256;
  static constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  struct Entry {
    std::uintptr_t address;  // 0 if vacant.
    Block block;
  };

  struct alignas(64) Shard {
    SpinLock lock;
    int shift = 0;
    std::size_t count = 0;
    std::size_t capacity = 0;
    Entry* entries = nullptr;

    // Collisions are mispredicted branches, so a table is kept emptier while that costs little memory.
    bool is_crowded() const { return (capacity <= 4096 ? 4 : 2) * count >= capacity; }
    std::size_t home(std::uintptr_t address) const { return (address >> 4) * kGoldenRatio >> shift; }
    std::size_t after(std::size_t index) const { return (index + 1) & (capacity - 1); }

    // The entry of `address`, or the vacant one where it belongs.
    std::size_t find(std::uintptr_t address) const {
      std::size_t index = home(address);
      while (entries[index].address != address && entries[index].address != 0) index = after(index);
      return index;
    }

    void erase(std::size_t hole) {
      for (std::size_t index = after(hole); entries[index].address != 0; index = after(index)) {
        const std::size_t from_home = (index - home(entries[index].address)) & (capacity - 1);
        if (from_home < ((index - hole) & (capacity - 1))) continue;
        entries[hole] = entries[index];
        hole = index;
      }
      entries[hole].address = 0;
      --count;
    }

    [[gnu::noinline]] bool grow(TablePages& pages) {
      const std::size_t old_capacity = capacity;
      const std::size_t new_capacity = capacity == 0 ? kFirstCapacity : 2 * capacity;
      Entry* const old_entries = entries;
      Entry* const new_entries = pages.take<Entry>(new_capacity);
      if (new_entries == nullptr) return false;
      entries = new_entries;
      capacity = new_capacity;
      shift = 64 - __builtin_ctzll(capacity);
      for (std::size_t i = 0; i < old_capacity; ++i) {
        if (old_entries[i].address != 0) entries[find(old_entries[i].address)] = old_entries[i];
      }
      pages.give_back(old_entries, old_capacity);
      return true;
    }
  };

  [[gnu::noinline]] Lookup insert_hashed(std::uintptr_t address, Block block, Block& replaced, TablePages& pages) {
    Shard& shard = shard_of(address);
    const Locked locked(shard.lock);
    if (!locked) return Lookup::kFailed;
    if (shard.is_crowded() && !shard.grow(pages) && 8 * shard.count >= 7 * shard.capacity) {
      return Lookup::kFailed;
    }
    Entry& entry = shard.entries[shard.find(address)];
    const bool present = entry.address != 0;
    replaced = entry.block;
    entry = {address, block};
    shard.count += !present;
    return present ? Lookup::kPresent : Lookup::kAbsent;
  }

  [[gnu::noinline]] Lookup remove_hashed(std::uintptr_t address, Block& removed) {
    Shard& shard = shard_of(address);
    const Locked locked(shard.lock);
    if (!locked) return Lookup::kFailed;
    if (shard.count == 0) return Lookup::kAbsent;
    const std::size_t index = shard.find(address);
    if (shard.entries[index].address == 0) return Lookup::kAbsent;
    removed = shard.entries[index].block;
    shard.erase(index);
    return Lookup::kPresent;
  }

  Shard& shard_of(std::uintptr_t address) { return shards_[(address >> 20) * kGoldenRatio >> (64 - kShardBits)]; }

  ShadowTable small_;
  Shard shards_[1 << kShardBits]{};
};

}  // namespace thimble::heap
