// Turns a heap record into a Process. The measured program could write anything to its record, so nothing is trusted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "heap/profile/growth.h"
#include "heap/profile/profile.h"

namespace thimble::heap {

struct ModuleFile {
  std::string path;
  std::string build_id;  // Raw bytes; empty if it has none.
  std::uint64_t bias = 0;
};

// One frame of a stack.
struct CodePlace {
  const ModuleFile* module = nullptr;  // Null if it is not known.
  std::uint64_t return_address = 0;
  const Location* script_line = nullptr;  // In place of the other two.
};

// The locations of a frame, innermost first: several where calls were inlined.
using Locate = FunctionRef<std::vector<std::uint32_t>(const CodePlace& place)>;

struct RecordSource {
  std::string name;
  std::uint64_t size = 0;
  FunctionRef<void(std::uint64_t offset, std::span<std::byte> out)> read;
};

struct Record {
  Process process;
  std::uint64_t overhead_bytes = 0;
  std::uint32_t flags = 0;
  std::uint64_t combined_resident_bytes = 0;
  // What the record itself shows to be missing, as in a Profile but each sentence in one list only.
  std::vector<std::string> not_seen;
  std::vector<std::string> unmeasured;
};

Record read_record(const RecordSource& source, Locate locate);

// For a record that is mapped. `name` is for messages.
Record read_record(const std::string& name, std::span<const std::byte> bytes, Locate locate);

// Adds what the record's sites hold now. It reads no stacks, and so is quick.
void add_to_moment(const RecordSource& source, Moment& moment);

}  // namespace thimble::heap
