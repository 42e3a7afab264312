// What grew and shrank between two builds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "elf/cow/usage.h"

namespace thimble::elf {

struct VariableDifference {
  std::string name;  // Demangled.
  DataKind kind = DataKind::kData;
  std::uint64_t old_bytes = 0;
  std::uint64_t new_bytes = 0;
  std::uint64_t old_relocations = 0;
  std::uint64_t new_relocations = 0;
};

inline std::int64_t growth(std::uint64_t before, std::uint64_t after) {
  return static_cast<std::int64_t>(after - before);
}

// The most growth first. Variables are matched by name and kind, whichever file they are in; equal names are added up.
std::vector<VariableDifference> compare_surveys(const Survey& before, const Survey& after);

}  // namespace thimble::elf
