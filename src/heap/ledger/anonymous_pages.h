// The kernel does not say what anonymous memory is for, and merges neighbouring mappings. This tells the pages apart by
// their layout: glibc's arenas and large blocks, thread stacks, and the zeroed data that follows a library.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "heap/ledger/page_map.h"
#include "heap/ledger/shares.h"
#include "heap/proc/proc_files.h"
#include "heap/proc/remote_memory.h"

namespace thimble::heap {

// glibc reserves this much, aligned, for each heap of a thread's arena.
inline constexpr std::uint64_t kArenaBytes = 64 << 20;

// The first words of such a heap.
struct ArenaHeader {
  std::uint64_t arena;
  std::uint64_t previous_heap;
  std::uint64_t bytes;
  std::uint64_t open_bytes;
};

// The header at `address`, if it is one. The kernel merges a heap with whatever is mapped just before it, so any
// aligned address in `mapping` may have one.
std::optional<ArenaHeader> arena_header_at(const RemoteMemory& memory, const Mapping& mapping, std::uint64_t address);

class AnonymousPages {
 public:
  AnonymousPages(pid_t pid, const std::vector<Mapping>& mappings, const PageMap& pages);

  // Shares that add up to `resident`, which is that of the nameless mapping at `index` without `claims`. Indices must
  // rise.
  std::vector<Share> divide(std::size_t index, Resident resident, std::span<const MappedRange> claims);

 private:
  bool is_stack(std::size_t index) const;
  bool is_arena(std::size_t index) const;
  std::uint64_t end_of_static_data(std::size_t index) const;
  std::uint64_t large_block_bytes(std::uint64_t address, std::uint64_t limit) const;
  struct Parts {
    Resident static_data;
    Resident large_blocks;
    Resident arenas;
  };
  Parts scan(std::size_t index, std::span<const MappedRange> claims);

  pid_t pid_;
  const std::vector<Mapping>& mappings_;
  RemoteMemory memory_;
  const PageMap& pages_;
  std::vector<std::uint64_t> stack_pointers_;
  // A block spans several mappings once part of it has been given advice, as NumPy does for huge pages.
  std::uint64_t block_end_ = 0;
};

}  // namespace thimble::heap
