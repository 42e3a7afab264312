// Turns a heap record into a Process. The measured program could write anything to its record, so nothing is trusted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "heap/profile/profile.h"

namespace thimble::heap {

struct ModuleFile {
  std::string path;
  std::string build_id;  // Raw bytes; empty if it has none.
  std::uint64_t bias = 0;
};

struct RecordSource {
  std::string name;
  std::uint64_t size = 0;
  FunctionRef<void(std::uint64_t offset, std::span<std::byte> out)> read;
  // The locations of one return address, innermost first: several where calls were inlined. `module` may be null.
  FunctionRef<std::vector<std::uint32_t>(const ModuleFile* module, std::uint64_t return_address)> locate;
};

struct Record {
  Process process;
  std::uint64_t start_ns = 0;
  std::uint64_t overhead_bytes = 0;
  std::uint32_t flags = 0;
  std::vector<std::string> not_seen;  // What the record itself shows to be missing.
};

Record read_record(const RecordSource& source);

// For a record that is mapped. `name` is for messages.
Record read_record(const std::string& name, std::span<const std::byte> bytes,
                   FunctionRef<std::vector<std::uint32_t>(const ModuleFile*, std::uint64_t)> locate);

}  // namespace thimble::heap
