// The forms in which `thimble cow` prints a survey.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "elf/cow/listing.h"
#include "elf/cow/usage.h"

namespace thimble::cli {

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
  const elf::FileUsage* file;
  elf::Totals totals;
};

// Both in the order of `view.sort`.
std::vector<FileTotals> sorted_files(const elf::Survey& survey, const CowView& view);
void sort_entries(std::vector<elf::Entry>& entries, const CowView& view);
// Those of all files.
std::vector<elf::Entry> sorted_entries(const elf::Survey& survey, const CowView& view);

std::string cow_text(const elf::Survey& survey, const CowView& view);
std::string cow_json(const elf::Survey& survey, const CowView& view);
std::string cow_csv(const elf::Survey& survey, const CowView& view);

std::string cow_difference_text(const elf::Survey& before, const elf::Survey& after, const CowView& view);
std::string cow_difference_json(const elf::Survey& before, const elf::Survey& after);
std::string cow_difference_csv(const elf::Survey& before, const elf::Survey& after);

}  // namespace thimble::cli
