// A survey arranged for reading: variables with their gaps added up, and pages in runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "elf/cow/usage.h"

namespace thimble::elf {

// Demangled, or "(no symbol)".
std::string display_name(const Variable& variable);

// A variable, or all the bytes of one kind in one file that have no symbol.
struct Entry {
  const FileUsage* file = nullptr;
  const Variable* variable = nullptr;  // For nameless bytes, the largest stretch of them.
  std::uint64_t bytes = 0;
  std::uint64_t relocations = 0;
  std::uint64_t dirty_bytes = 0;
  std::uint64_t dirty_pages = 0;  // The private pages that it lies on. Only in linked files.
  Change change = Change::kUnknown;
};

// Largest first, without what a filter hides.
std::vector<Entry> list_entries(const FileUsage& file, std::uint64_t page_bytes);

enum class PageState {
  kRelocated,
  kLoader,
  kWritten,  // By the running process.
  kOnWrite,
  kReadOnly,
};

// As in JSON: "on_write".
std::string_view key_of(PageState state);

struct PageRun {
  Range addresses;
  PageState state = PageState::kRelocated;
  // What lies there, with the most bytes first. Gaps count only if they are more than padding.
  std::vector<const Variable*> variables;
};

// By address. For a linked file.
std::vector<PageRun> list_page_runs(const FileUsage& file);

}  // namespace thimble::elf
