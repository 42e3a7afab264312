#include "elf/cow/variables.h"

#include <algorithm>
#include <initializer_list>
#include <tuple>

#include "base/arithmetic.h"

namespace thimble::elf {
namespace {

using Names = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

// ".got" stands for ".got" and ".got.plt", but not ".gothic".
bool in_family(std::string_view section, Names families) {
  return std::ranges::any_of(families, [&](std::string_view family) {
    return section.starts_with(family) && (section.size() == family.size() || section[family.size()] == '.');
  });
}

// By address; then the largest first, so that it takes in the others; then the name that a programmer would know.
auto order_of(const Symbol& symbol) {
  return std::tuple(symbol.value, ~symbol.size, symbol.name.find_first_not_of('_'), symbol.binding == STB_LOCAL,
                    symbol.binding == STB_WEAK);
}

}  // namespace

DataKind kind_of(const Section& section) {
  const bool zero = section.type == SHT_NOBITS;
  if ((section.flags & SHF_TLS) != 0) return zero ? DataKind::kTbss : DataKind::kTdata;
  if (section.type == SHT_INIT_ARRAY || section.type == SHT_FINI_ARRAY || section.type == SHT_PREINIT_ARRAY ||
      in_family(section.name, {".init_array", ".fini_array", ".ctors", ".dtors"})) {
    return DataKind::kInitFini;
  }
  if (section.type == SHT_DYNAMIC || in_family(section.name, {".got", ".got2", ".plt", ".toc", ".relro_padding"})) {
    return DataKind::kLinkerTables;
  }
  if (zero) return DataKind::kBss;
  const bool constant = in_family(section.name, {".data.rel.ro", ".ldata.rel.ro", ".gnu.linkonce.d.rel.ro"});
  return constant ? DataKind::kDataRelRo : DataKind::kData;
}

bool is_variable(const Symbol& symbol) {
  return symbol.size != 0 && !symbol.name.empty() && symbol.type != STT_SECTION && symbol.type != STT_FILE &&
         (symbol.section != 0 || symbol.common);
}

std::vector<Variable> divide_section(const Section& section, Range extent, DataKind kind, std::vector<Symbol> symbols,
                                     std::span<const Relocation> relocations) {
  std::ranges::stable_sort(symbols, [](const Symbol& a, const Symbol& b) { return order_of(a) < order_of(b); });
  std::vector<Variable> variables;
  std::uint64_t covered = extent.begin;
  const auto cover_until = [&](std::uint64_t end, std::string_view name) {
    Variable& variable = variables.emplace_back();
    variable.name = name;
    variable.section = section.name;
    variable.kind = kind;
    variable.extent = {covered, end};
    const std::span<const Relocation> inside = relocations_in(relocations, variable.extent);
    variable.relocations = inside.size();
    variable.copied = !inside.empty() && inside.front().copies;
    covered = end;
  };
  for (const Symbol& symbol : symbols) {
    THIMBLE_CHECK(extent.contains(symbol.value) && symbol.size != 0);
    const std::uint64_t end = symbol.value + std::min(symbol.size, extent.end - symbol.value);
    if (symbol.value > covered) cover_until(symbol.value, "");
    if (end > covered) {
      cover_until(end, symbol.name);
    } else if (symbol.name != variables.back().name) {
      variables.back().aliases.emplace_back(symbol.name);
    }
  }
  if (covered < extent.end) cover_until(extent.end, "");
  return variables;
}

std::span<const Relocation> relocations_in(std::span<const Relocation> relocations, Range range) {
  return {std::ranges::lower_bound(relocations, range.begin, {}, &Relocation::address),
          std::ranges::lower_bound(relocations, range.end, {}, &Relocation::address)};
}

RangeSet pages_written_by(std::span<const Relocation> relocations, std::uint64_t page_bytes) {
  RangeSet pages;
  for (const Relocation& relocation : relocations) {
    pages.add(pages_of({relocation.address, checked_add(relocation.address, relocation.size)}, page_bytes));
  }
  return pages;
}

bool is_cxx_support(const Variable& variable) {
  // The special names of the Itanium C++ ABI, the pointers that exception tables use, and <iostream>'s initialiser.
  return starts_with_any(variable.name, {"_ZTV", "_ZTT", "_ZTI", "_ZTS", "_ZTC", "_ZGV", "DW.ref.", "_ZStL8__ioinit",
                                         "__tls_guard", "__dso_handle"});
}

bool is_profiling_support(const Variable& variable) {
  return starts_with_any(variable.name, {"__gcov", "__llvm_gcov", "__llvm_profile", "__prof", "__sancov"}) ||
         starts_with_any(variable.section, {"__llvm_prf", "__sancov"});
}

}  // namespace thimble::elf
