// The orders that --sort names.
#include <algorithm>
#include <functional>
#include <iterator>

#include "elf/cow/report/output.h"

namespace thimble::elf {
namespace {

std::uint64_t weight_of(const Totals& totals, const std::string& key) {
  if (key == "relocations") return totals.relocations;
  if (key == "pages") return totals.dirty_pages.value_or(totals.load_pages);
  for (const DataKind kind : kDataKinds) {
    if (key == key_of(kind)) return totals.bytes(kind);
  }
  return totals.cow_bytes();
}

std::uint64_t weight_of(const Entry& entry, const std::string& key) {
  if (key == "relocations") return entry.relocations;
  return key == "pages" ? entry.dirty_bytes : entry.bytes;
}

}  // namespace

std::vector<std::string> cow_sort_keys() {
  return {"size", "name", "input", "relocations", "pages", "data", "bss", "data_rel", "data_rel_ro"};
}

std::vector<FileTotals> sorted_files(const Survey& survey, const CowView& view) {
  std::vector<FileTotals> files;
  files.reserve(survey.files.size());
  for (const FileUsage& file : survey.files) files.push_back({&file, survey.totals_of(file)});
  if (view.sort == "name") {
    std::ranges::stable_sort(files, {}, [](const FileTotals& row) { return row.file->name(); });
  } else if (view.sort != "input") {
    std::ranges::stable_sort(files, std::greater(),
                             [&](const FileTotals& row) { return weight_of(row.totals, view.sort); });
  }
  return files;
}

void sort_entries(std::vector<Entry>& entries, const CowView& view) {
  if (view.sort == "name") {
    std::vector<std::pair<std::string, Entry>> named;
    named.reserve(entries.size());
    for (const Entry& entry : entries) named.emplace_back(display_name(*entry.variable), entry);
    std::ranges::stable_sort(named, {}, &std::pair<std::string, Entry>::first);
    for (std::size_t i = 0; i < named.size(); ++i) entries[i] = named[i].second;
  } else if (view.sort != "input") {
    std::ranges::stable_sort(entries, std::greater(), [&](const Entry& entry) { return weight_of(entry, view.sort); });
  }
}

std::vector<Entry> sorted_entries(const Survey& survey, const CowView& view) {
  std::vector<Entry> entries;
  for (const FileUsage& file : survey.files) {
    std::ranges::copy(list_entries(file, survey.page_bytes), std::back_inserter(entries));
  }
  sort_entries(entries, view);
  return entries;
}

}  // namespace thimble::elf
