// Divides a writable section among its symbols. Objects and linked files share this.
#pragma once

#include <span>
#include <vector>

#include "elf/cow/usage.h"
#include "elf/relocations.h"
#include "elf/symbols.h"

namespace thimble::elf {

// The kind that a section's type, flags and name show. The linker itself goes by the name for .data.rel.ro.
// What would be .data.rel comes back as kData: only relocations can tell those apart.
DataKind kind_of(const Section& section);

// Whether `symbol` names some bytes of data.
bool is_variable(const Symbol& symbol);

// Variables that cover `extent` exactly, in order, with nameless ones in the gaps. A symbol inside another becomes
// its alias. `symbols` start inside `extent`, and `relocations` are sorted by address.
std::vector<Variable> divide_section(const Section& section, Range extent, DataKind kind, std::vector<Symbol> symbols,
                                     std::span<const Relocation> relocations);

// Those of `relocations`, which are sorted by address, that start in `range`.
std::span<const Relocation> relocations_in(std::span<const Relocation> relocations, Range range);

RangeSet pages_written_by(std::span<const Relocation> relocations, std::uint64_t page_bytes);

// Made by the compiler for C++: virtual tables, type information, guards.
bool is_cxx_support(const Variable& variable);
// Made by the compiler for coverage or profile-guided optimisation.
bool is_profiling_support(const Variable& variable);

}  // namespace thimble::elf
