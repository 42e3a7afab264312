#include "elf/cow/linked_usage.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "elf/cow/variables.h"
#include "elf/debug_file.h"
#include "elf/dynamic.h"

namespace thimble::elf {
namespace {

Range extent_of(const Segment* segment) {
  return segment == nullptr ? Range() : Range{segment->address, segment->end()};
}

void check_segments(const ElfFile& file) {
  if (file.find_segment(PT_LOAD) == nullptr) fail("the file is damaged: it has no segment to load");
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD) continue;
    file.content(segment, "a segment");
    if (segment.file_size > segment.memory_size) fail("the segment at address {:#x} is damaged", segment.address);
  }
}

FileType type_of(const ElfFile& file) {
  const DynamicTable dynamic(file);
  const bool program = file.type() == ET_EXEC || (dynamic.number(DT_FLAGS_1).value_or(0) & DF_1_PIE) != 0 ||
                       (!interpreter_of(file).empty() && !dynamic.number(DT_SONAME));
  return program ? FileType::kProgram : FileType::kLibrary;
}

// The pages that loading writes to, apart from relocating.
RangeSet pages_written_by_loader(const ElfFile& file, std::uint64_t page_bytes) {
  RangeSet pages;
  const auto write_at = [&](std::uint64_t address) { pages.add(pages_of({address, address + 1}, page_bytes)); };
  // Where .bss starts inside the last page of the file, the rest of that page is cleared.
  for (const Segment& segment : file.segments()) {
    const std::uint64_t file_end = segment.address + segment.file_size;
    if (segment.type == PT_LOAD && file_end < segment.end() && file_end % page_bytes != 0) write_at(file_end);
  }
  // glibc leaves a pointer for debuggers in the dynamic table, and turns its addresses into run-time ones.
  const Segment* table = file.find_segment(PT_DYNAMIC);
  if (table == nullptr || !table->writable()) return pages;
  const DynamicTable dynamic(file);
  for (const std::uint64_t tag : {DT_DEBUG, DT_SYMTAB, DT_STRTAB, DT_PLTGOT, DT_JMPREL, DT_RELA, DT_REL, DT_VERSYM}) {
    const std::optional<std::uint64_t> address = dynamic.address_of_value(tag);
    if (address && (tag == DT_DEBUG || file.type() == ET_DYN)) write_at(*address);
  }
  return pages;
}

PageUsage measure_pages(const ElfFile& file, std::span<const Relocation> relocations, std::uint64_t page_bytes) {
  PageUsage pages;
  pages.relocated = pages_written_by(relocations, page_bytes);
  pages.loader = pages_written_by_loader(file, page_bytes).without(pages.relocated);

  RangeSet writable;
  for (const Segment& segment : file.segments()) {
    if (segment.type == PT_LOAD && segment.writable()) writable.add(pages_of(extent_of(&segment), page_bytes));
  }
  pages.relocated_text_bytes = pages.relocated.without(writable).size();
  pages.text_relocations = relocations.size();
  for (const Range range : writable.ranges()) pages.text_relocations -= relocations_in(relocations, range).size();

  // The loader rounds both ends down when it protects.
  const Range relro = extent_of(file.find_segment(PT_GNU_RELRO));
  RangeSet protected_pages;
  protected_pages.add({relro.begin / page_bytes * page_bytes, relro.end / page_bytes * page_bytes});
  const RangeSet clean = writable.without(pages.at_load());
  pages.on_write = clean.without(protected_pages);
  pages.read_only = clean.without(pages.on_write);
  return pages;
}

// Stands in for a section table that was removed.
std::vector<Section> sections_from_segments(const ElfFile& file) {
  const Range relro = extent_of(file.find_segment(PT_GNU_RELRO));
  std::vector<Section> sections;
  const auto add = [&](std::string_view name, std::uint32_t type, std::uint64_t begin, std::uint64_t end) {
    sections.push_back(
        {.name = name, .type = type, .flags = SHF_ALLOC | SHF_WRITE, .address = begin, .size = end - begin});
  };
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || !segment.writable()) continue;
    const std::uint64_t file_end = segment.address + segment.file_size;
    const std::uint64_t relro_end = relro.contains(segment.address) ? std::min(relro.end, file_end) : segment.address;
    add("(protected segment)", SHT_PROGBITS, segment.address, relro_end);
    add("(writable segment)", SHT_PROGBITS, relro_end, file_end);
    add("(zeroed segment)", SHT_NOBITS, file_end, segment.end());
  }
  return sections;
}

// By address. The value of a thread-local symbol is an offset in the TLS segment.
std::vector<Symbol> variable_symbols(const ElfFile& file, std::vector<Symbol> symbols) {
  std::erase_if(symbols, [](const Symbol& symbol) { return !is_variable(symbol) || symbol.type == STT_FUNC; });
  const Range tls = extent_of(file.find_segment(PT_TLS));
  for (Symbol& symbol : symbols) {
    if (symbol.type == STT_TLS) symbol.value += tls.begin;
  }
  std::ranges::stable_sort(symbols, {}, &Symbol::value);
  return symbols;
}

std::vector<Variable> divide_sections(const ElfFile& file, const std::vector<Symbol>& symbols,
                                      std::span<const Relocation> relocations) {
  const Range relro = extent_of(file.find_segment(PT_GNU_RELRO));
  std::vector<Variable> variables;
  for (const Section& section : file.sections().empty() ? sections_from_segments(file) : file.sections()) {
    if (!section.writable()) continue;
    const Range extent{section.address, section.address + section.size};
    DataKind kind = kind_of(section);
    if (is_copy_on_write(kind) && relro.contains(extent.begin)) kind = DataKind::kDataRelRo;

    // .tbss takes no room in the segment, so it shares its addresses with the sections after it.
    std::vector<Symbol> inside;
    std::copy_if(std::ranges::lower_bound(symbols, extent.begin, {}, &Symbol::value),
                 std::ranges::lower_bound(symbols, extent.end, {}, &Symbol::value), std::back_inserter(inside),
                 [&](const Symbol& symbol) { return (symbol.type == STT_TLS) == is_thread_local(kind); });
    const auto patches = kind == DataKind::kTbss ? std::span<const Relocation>() : relocations;
    std::ranges::move(divide_section(section, extent, kind, std::move(inside), patches), std::back_inserter(variables));
  }
  return variables;
}

}  // namespace

bool is_debug_file(const ElfFile& file) {
  const Section* code = file.find_section(".text");
  const Section* dynamic = file.find_section(".dynamic");
  return (code != nullptr && code->type == SHT_NOBITS) || (dynamic != nullptr && dynamic->type == SHT_NOBITS);
}

FileUsage measure_linked(const ElfFile& file, const std::string& path, std::uint64_t page_bytes,
                         const std::vector<std::string>& debug_folders) {
  check_segments(file);
  FileUsage usage;
  usage.path = path;
  usage.type = type_of(file);

  std::vector<Symbol> symbols = read_symbols(file, SHT_SYMTAB);
  std::optional<MappedFile> debug_bytes;
  if (symbols.empty() || !has_dwarf(file)) usage.debug_file = find_debug_file(file, path, debug_folders);
  if (has_dwarf(file)) usage.dwarf.path = path;
  if (!usage.debug_file.empty()) {
    const ElfFile debug(debug_bytes.emplace(usage.debug_file).bytes());
    symbols = read_symbols(debug, SHT_SYMTAB);
    if (has_dwarf(debug)) usage.dwarf.path = usage.debug_file;
  }
  usage.has_symbols = !symbols.empty();
  if (!usage.has_symbols) symbols = read_symbols(file, SHT_DYNSYM);

  const std::vector<Relocation> relocations = read_load_relocations(file);
  usage.pages = measure_pages(file, relocations, page_bytes);
  usage.variables = divide_sections(file, variable_symbols(file, std::move(symbols)), relocations);
  const RangeSet dirty = usage.pages->at_load();
  for (Variable& variable : usage.variables) {
    if (variable.kind != DataKind::kTbss) variable.dirty_bytes = dirty.size_within(variable.extent);
  }
  return usage;
}

}  // namespace thimble::elf
