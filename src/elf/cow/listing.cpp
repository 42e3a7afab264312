#include "elf/cow/listing.h"

#include <algorithm>
#include <functional>
#include <map>

#include "elf/symbols.h"

namespace thimble::elf {
namespace {

// Compilers align data to 64 bytes at most, unless asked.
constexpr std::uint64_t kLargestPadding = 63;

// What the variables of one entry come to.
struct Sum {
  Entry entry;
  RangeSet pages;

  void add(const Variable& variable, std::uint64_t page_bytes) {
    const bool first = entry.variable == nullptr;
    if (first || variable.bytes() > entry.variable->bytes()) entry.variable = &variable;
    entry.bytes += variable.bytes();
    entry.relocations += variable.relocations;
    entry.dirty_bytes += variable.dirty_bytes;
    if (first || (entry.change != Change::kChanged && variable.change != Change::kUnchanged)) {
      entry.change = variable.change;
    }
    if (entry.file->pages && variable.dirty_bytes > 0) pages.add(pages_of(variable.extent, page_bytes));
  }
};

std::uint64_t overlap(Range a, Range b) { return std::min(a.end, b.end) - std::max(a.begin, b.begin); }

}  // namespace

std::string display_name(const Variable& variable) {
  return variable.name.empty() ? "(no symbol)" : demangle(variable.name);
}

std::vector<Entry> list_entries(const FileUsage& file, std::uint64_t page_bytes) {
  std::vector<Sum> sums;
  std::map<std::pair<DataKind, bool>, std::size_t> nameless;
  for (const Variable& variable : file.variables) {
    if (variable.ignored) continue;
    std::size_t index = sums.size();
    if (variable.name.empty()) index = nameless.try_emplace({variable.kind, variable.repeated}, index).first->second;
    if (index == sums.size()) sums.push_back({.entry = {.file = &file}});
    sums[index].add(variable, page_bytes);
  }
  const RangeSet dirty = file.pages ? file.pages->dirty.value_or(file.pages->at_load()) : RangeSet();
  std::vector<Entry> entries;
  for (Sum& sum : sums) {
    for (const Range range : sum.pages.ranges()) sum.entry.dirty_pages += dirty.size_within(range) / page_bytes;
    entries.push_back(sum.entry);
  }
  std::ranges::stable_sort(entries, std::greater(), &Entry::bytes);
  return entries;
}

std::string_view key_of(PageState state) {
  static constexpr char kKeys[][12] = {"relocated", "loader", "written", "on_write", "read_only"};
  return kKeys[static_cast<std::size_t>(state)];
}

std::vector<PageRun> list_page_runs(const FileUsage& file) {
  const PageUsage& pages = *file.pages;
  const RangeSet written = pages.dirty ? pages.dirty->without(pages.at_load()) : RangeSet();
  std::vector<PageRun> runs;
  const auto add = [&](const RangeSet& set, PageState state) {
    for (const Range range : set.ranges()) runs.push_back({range, state});
  };
  add(pages.relocated, PageState::kRelocated);
  add(pages.loader, PageState::kLoader);
  add(written, PageState::kWritten);
  add(pages.on_write.without(written), PageState::kOnWrite);
  add(pages.read_only.without(written), PageState::kReadOnly);
  const auto begin_of = [](const PageRun& run) { return run.addresses.begin; };
  std::ranges::stable_sort(runs, {}, begin_of);

  for (const Variable& variable : file.variables) {
    const bool padding =
        variable.name.empty() && is_copy_on_write(variable.kind) && variable.bytes() <= kLargestPadding;
    if (variable.ignored || padding || variable.kind == DataKind::kTbss) continue;
    auto run = std::ranges::upper_bound(runs, variable.extent.begin, {}, begin_of);
    for (run -= run == runs.begin() ? 0 : 1; run != runs.end() && run->addresses.begin < variable.extent.end; ++run) {
      if (run->addresses.overlaps(variable.extent)) run->variables.push_back(&variable);
    }
  }
  for (PageRun& run : runs) {
    std::ranges::stable_sort(run.variables, std::greater(),
                             [&](const Variable* variable) { return overlap(variable->extent, run.addresses); });
  }
  return runs;
}

}  // namespace thimble::elf
