// Another process's memory, seen through /proc. The process is never stopped, and none of its pages is faulted in
// merely to be looked at.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "elf/range_set.h"

namespace thimble::elf {

struct Mapping {
  Range addresses;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;  // 0 for anonymous memory.
  bool executable = false;
  bool deleted = false;
  std::string path;
};

class ProcessMemory {
 public:
  // Throws if there is no such process, or if we may not inspect it.
  explicit ProcessMemory(int pid);

  const std::vector<Mapping>& mappings() const { return mappings_; }
  const Mapping* mapping_at(std::uint64_t address) const;
  // A path that opens the very file of `mapping`, even if it has been replaced or is in a container.
  std::string path_to(const Mapping& mapping) const;

  // The pages of `range` that the process has its own copy of, in memory or in swap.
  RangeSet private_pages(Range range) const;

  // Reading contents takes more privilege than seeing which pages are private.
  bool readable() const { return memory_.get() >= 0; }
  void read(std::uint64_t address, std::span<std::byte> out) const;

 private:
  bool is_zero_page(std::uint64_t address) const;

  int pid_;
  std::vector<Mapping> mappings_;
  FileDescriptor page_map_;
  FileDescriptor memory_;
};

}  // namespace thimble::elf
