// The kernel does not say what anonymous memory is for, and merges neighbouring mappings. This tells the pages apart by
// their layout: glibc's arenas and large blocks, thread stacks, and the zeroed data that follows a library.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/file.h"
#include "heap/ledger/ledger.h"
#include "heap/proc/proc_files.h"
#include "heap/proc/remote_memory.h"

namespace thimble::heap {

struct Share {
  std::string owner;
  PageKind kind;
  Resident resident;
};

class AnonymousPages {
 public:
  AnonymousPages(pid_t pid, const std::vector<Mapping>& mappings);

  // Shares that add up to `resident`, which is that of the nameless mapping at `index`.
  std::vector<Share> divide(std::size_t index, Resident resident) const;

  // False if large blocks of the heap cannot be told from other anonymous memory.
  bool sees_contents() const { return memory_.error() == 0; }

 private:
  bool is_stack(std::size_t index) const;
  bool is_arena(std::size_t index) const;
  std::uint64_t end_of_static_data(std::size_t index) const;
  std::uint64_t large_block_bytes(std::uint64_t address, std::uint64_t limit) const;
  void scan(std::size_t index, Resident& static_data, Resident& large_blocks) const;

  pid_t pid_;
  const std::vector<Mapping>& mappings_;
  RemoteMemory memory_;
  FileDescriptor page_map_;
  std::vector<std::uint64_t> stack_pointers_;
};

}  // namespace thimble::heap
