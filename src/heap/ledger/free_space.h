// How much of glibc's heap is resident and yet free. A heap can only shrink at its end, so a few live blocks keep all
// the free space between them.
//
// Each heap is a chain of chunks, each of which starts with its size, and the next one's lowest bit says whether it is
// in use. The process is not stopped, so a walk counts only if it arrives exactly at the heap's end. Small free chunks
// in the arena's fast bins are marked as in use, and are found from its lists.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "heap/proc/proc_files.h"

namespace thimble::heap {

struct FreeSpace {
  std::uint64_t resident_bytes = 0;
  std::uint64_t unexamined_bytes = 0;  // Resident, in heaps that could not be walked.
};

FreeSpace free_space_of(pid_t pid, const std::vector<Mapping>& mappings);

}  // namespace thimble::heap
