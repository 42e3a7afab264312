// Programs name their mappings with prctl(PR_SET_VMA). Many kernels are built without that, and none names a file's
// mapping, so the probe keeps the names itself.
#pragma once

#include <cstdint>

#include "heap/core/record_layout.h"
#include "heap/core/route.h"

namespace thimble::heap {

// All zeroes is ready for use.
class MappingNames {
 public:
  void apply(record::Header& header, LiveMemory& live, std::uintptr_t begin, std::uint64_t bytes, const char* name);

 private:
  std::uint32_t tag_for(record::Header& header, const char* name, std::size_t page_bytes);

  std::uint32_t count_;
  std::uint32_t offsets_[128];  // Into the record's text. Any further names are dropped.
};

}  // namespace thimble::heap
