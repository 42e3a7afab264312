// The forms in which `thimble cow` prints a survey.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "elf/cow/listing.h"
#include "elf/cow/usage.h"

namespace thimble::elf {

struct CowView {
  bool statistics = false;  // A row for each file, and no variables.
  bool page_map = false;
  std::string sort = "size";
  std::optional<std::size_t> top;  // Rows in each list.
  bool all = false;
  std::optional<std::uint64_t> processes;

  // `usual` applies when the user asked for no number.
  std::size_t rows(std::size_t usual = SIZE_MAX) const { return all ? SIZE_MAX : top.value_or(usual); }
};

// The words that --sort takes.
std::vector<std::string> cow_sort_keys();

struct FileTotals {
  const FileUsage* file;
  Totals totals;
};

// Both in the order of `view.sort`.
std::vector<FileTotals> sorted_files(const Survey& survey, const CowView& view);
void sort_entries(std::vector<Entry>& entries, const CowView& view);
// Those of all files.
std::vector<Entry> sorted_entries(const Survey& survey, const CowView& view);

std::string cow_text(const Survey& survey, const CowView& view);
std::string cow_json(const Survey& survey, const CowView& view);
std::string cow_csv(const Survey& survey, const CowView& view);

std::string cow_difference_text(const Survey& before, const Survey& after, const CowView& view);
std::string cow_difference_json(const Survey& before, const Survey& after);
std::string cow_difference_csv(const Survey& before, const Survey& after);

}  // namespace thimble::elf
