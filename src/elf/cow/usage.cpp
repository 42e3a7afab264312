#include "elf/cow/usage.h"

#include "base/arithmetic.h"

namespace thimble::elf {

std::string_view key_of(DataKind kind) {
  static constexpr char kKeys[kDataKinds.size()][16] = {"data",  "bss",  "data_rel",  "data_rel_ro",
                                                        "tdata", "tbss", "init_fini", "linker_tables"};
  return kKeys[static_cast<std::size_t>(kind)];
}

RangeSet PageUsage::at_load() const {
  RangeSet all = relocated;
  all.add(loader);
  return all;
}

void Totals::add(const FileUsage& file, std::uint64_t page_bytes) {
  for (const Variable& variable : file.variables) {
    if (variable.ignored) {
      ignored_bytes += variable.bytes();
      continue;
    }
    const auto kind = static_cast<std::size_t>(variable.kind);
    by_kind[kind] += variable.bytes();
    if (!variable.name.empty()) named_by_kind[kind] += variable.bytes();
    if (variable.common && variable.kind == DataKind::kBss) common_bytes += variable.bytes();
    if (variable.repeated && is_copy_on_write(variable.kind)) repeated_bytes += variable.bytes();
    relocations += variable.relocations;
  }
  if (!file.pages) return;
  ++linked_files;
  relocations += file.pages->text_relocations;
  relocated_pages += file.pages->relocated.size() / page_bytes;
  load_pages += file.pages->at_load().size() / page_bytes;
  on_write_pages += file.pages->on_write.size() / page_bytes;
  if (file.pages->dirty) dirty_pages = dirty_pages.value_or(0) + file.pages->dirty->size() / page_bytes;
}

std::uint64_t Totals::cow_bytes() const {
  std::uint64_t sum = 0;
  for (const DataKind kind : kDataKinds) {
    if (is_copy_on_write(kind)) sum += bytes(kind);
  }
  return sum - repeated_bytes;
}

Totals Survey::totals() const {
  Totals sum;
  for (const FileUsage& file : files) sum.add(file, page_bytes);
  return sum;
}

Totals Survey::totals_of(const FileUsage& file) const {
  Totals sum;
  sum.add(file, page_bytes);
  return sum;
}

std::uint64_t Survey::private_pages() const {
  std::uint64_t object_bytes = 0;
  for (const FileUsage& file : files) {
    if (file.pages) continue;
    for (const Variable& variable : file.variables) {
      if (!variable.repeated && !variable.ignored) object_bytes += variable.dirty_bytes;
    }
  }
  const Totals sum = totals();
  return sum.dirty_pages.value_or(sum.load_pages) + divide_up(object_bytes, page_bytes);
}

}  // namespace thimble::elf
