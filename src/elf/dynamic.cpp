#include "elf/dynamic.h"

#include <algorithm>

namespace thimble::elf {

DynamicTable::DynamicTable(const ElfFile& file) : file_(file) {
  const Segment* segment = file.find_segment(PT_DYNAMIC);
  if (segment == nullptr) return;
  for (ByteReader table = file.content(*segment, "the dynamic table"); !table.at_end();) {
    const std::uint64_t tag = file.read_word(table);
    if (tag == DT_NULL) break;
    const std::uint64_t address = segment->address + table.position();
    entries_.push_back({tag, file.read_word(table), address});
  }
}

std::optional<std::uint64_t> DynamicTable::number(std::uint64_t tag) const {
  const auto entry = std::ranges::find(entries_, tag, &Entry::tag);
  return entry == entries_.end() ? std::nullopt : std::optional(entry->value);
}

std::optional<std::uint64_t> DynamicTable::address_of_value(std::uint64_t tag) const {
  const auto entry = std::ranges::find(entries_, tag, &Entry::tag);
  return entry == entries_.end() ? std::nullopt : std::optional(entry->address);
}

std::vector<std::string_view> DynamicTable::strings(std::uint64_t tag) const {
  if (!number(tag)) return {};
  const ByteReader table =
      file_.content_at(number(DT_STRTAB).value_or(0), number(DT_STRSZ).value_or(0), "the dynamic string table");
  std::vector<std::string_view> found;
  for (const Entry& entry : entries_) {
    if (entry.tag == tag) found.push_back(string_at(table, entry.value));
  }
  return found;
}

std::string_view interpreter_of(const ElfFile& file) {
  const Segment* segment = file.find_segment(PT_INTERP);
  return segment == nullptr ? "" : string_at(file.content(*segment, "the loader's path"), 0);
}

}  // namespace thimble::elf
