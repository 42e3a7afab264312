#include "elf/cow/object_usage.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "base/error.h"
#include "elf/cow/variables.h"

namespace thimble::elf {
namespace {

// What the rest of the file says about one writable section.
struct Contents {
  std::vector<Symbol> symbols;
  std::vector<Relocation> relocations;
  std::string_view group;
};

using ContentsByIndex = std::map<std::uint32_t, Contents>;

void refuse_slim_lto(const ElfFile& file, const std::vector<Symbol>& symbols) {
  // GCC marks an object that holds only its intermediate code with a symbol, and in that code's header.
  constexpr std::size_t kSlimFlagOffset = 4;
  bool slim = std::ranges::any_of(symbols, [](const Symbol& symbol) { return symbol.name == "__gnu_lto_slim"; });
  for (const Section& section : file.sections()) {
    if (!section.name.starts_with(".gnu.lto_.lto.")) continue;
    ByteReader header = file.content(section, "the LTO header");
    header.seek(kSlimFlagOffset);
    slim = slim || header.u8() != 0;
  }
  if (slim) fail("an LTO object, whose data has no layout yet; measure the linked file, or add -ffat-lto-objects");
}

void note_group(const ElfFile& file, const Section& group, const std::vector<Symbol>& symbols, ContentsByIndex& all) {
  ByteReader members = file.content(group, "a section group");
  if ((members.u32() & GRP_COMDAT) == 0 || group.info >= symbols.size()) return;
  const Symbol& signature = symbols[group.info];
  while (!members.at_end()) {
    const auto found = all.find(members.u32());
    if (found == all.end()) continue;
    found->second.group = signature.type == STT_SECTION ? file.section(signature.section).name : signature.name;
  }
}

ContentsByIndex gather(const ElfFile& file, const std::vector<Symbol>& symbols) {
  ContentsByIndex all;
  for (std::uint32_t index = 1; index < file.sections().size(); ++index) {
    const Section& section = file.section(index);
    if (!section.writable() || section.size == 0) continue;
    all[index].group = section.name.starts_with(".gnu.linkonce.") ? section.name : "";
  }
  for (const Symbol& symbol : symbols) {
    const auto found = all.find(symbol.section);
    if (found != all.end() && is_variable(symbol) && symbol.value < file.section(symbol.section).size) {
      found->second.symbols.push_back(symbol);
    }
  }
  for (const Section& section : file.sections()) {
    if (section.type == SHT_GROUP) note_group(file, section, symbols, all);
    if (!holds_relocations(section) || !all.contains(section.info)) continue;
    std::vector<Relocation>& relocations = all[section.info].relocations;
    std::ranges::copy(read_relocations(file, section), std::back_inserter(relocations));
    std::ranges::stable_sort(relocations, {}, &Relocation::address);
  }
  return all;
}

// GCC gives data with pointers sections of its own, but Clang mixes it into .data, and with -fdata-sections a plain
// array called "rel" gets the section ".data.rel". So each variable goes by its own relocations, and the padding goes
// with its neighbours if they agree.
void mark_relocated_data(std::vector<Variable>& variables) {
  const auto relocated = [](const Variable& variable) { return variable.relocations > 0; };
  const auto plain = [](const Variable& variable) { return variable.relocations == 0 && !variable.name.empty(); };
  const bool whole = std::ranges::any_of(variables, relocated) && std::ranges::none_of(variables, plain);
  for (Variable& variable : variables) {
    if (whole || relocated(variable)) variable.kind = DataKind::kDataRel;
  }
}

Variable common_variable(const Symbol& symbol) {
  Variable variable;
  variable.name = symbol.name;
  variable.section = "COMMON";
  variable.kind = symbol.type == STT_TLS ? DataKind::kTbss : DataKind::kBss;
  variable.extent = {0, symbol.size};
  variable.common = true;
  variable.group = symbol.name;
  return variable;
}

}  // namespace

FileUsage measure_object(const ElfFile& file, std::uint64_t page_bytes) {
  if (file.sections().empty()) fail("the object is damaged: it has no section table");
  const std::vector<Symbol> symbols = read_symbols(file, SHT_SYMTAB);
  refuse_slim_lto(file, symbols);

  FileUsage usage;
  for (auto& [index, contents] : gather(file, symbols)) {
    const Section& section = file.section(index);
    const DataKind kind = kind_of(section);
    std::vector<Variable> variables =
        divide_section(section, {0, section.size}, kind, std::move(contents.symbols), contents.relocations);
    if (kind == DataKind::kData) mark_relocated_data(variables);
    for (Variable& variable : variables) {
      variable.section_index = index;
      variable.group = contents.group;
      variable.dirty_bytes = pages_written_by(relocations_in(contents.relocations, variable.extent), page_bytes)
                                 .size_within(variable.extent);
      usage.variables.push_back(std::move(variable));
    }
  }
  for (const Symbol& symbol : symbols) {
    if (symbol.common && is_variable(symbol)) usage.variables.push_back(common_variable(symbol));
  }
  // An object compiled from an empty source has no symbol table, and lacks nothing.
  usage.has_symbols = !symbols.empty() || usage.variables.empty();
  return usage;
}

}  // namespace thimble::elf
