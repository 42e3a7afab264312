// libdw's own searches for a symbol or a scope are linear, and it finds no unit in files without .debug_aranges, which
// Clang leaves out. So this indexes symbols, units and scopes once.
#include "heap/profile/module_symbols.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

namespace thimble::heap {
namespace {

struct Symbol {
  std::uint64_t begin;
  std::uint64_t end;
  const char* name;
};

// One address range of a unit, a function or an inlined call.
struct Scope {
  std::uint64_t begin;
  std::uint64_t end;
  Dwarf_Die entry;
};

std::string demangled(const char* symbol) {
  std::string name(symbol, std::strcspn(symbol, "@"));
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  return text ? text.get() : name;
}

// The compiler's copies of a function, such as "parse.constprop.0" and "parse() [clone .cold]", are still that
// function.
std::string function_name(const char* symbol) {
  const std::string name = demangled(symbol);
  if (std::strncmp(symbol, "_Z", 2) == 0) return name.substr(0, name.find(" [clone ."));
  std::size_t end = name.size();
  for (const char* suffix : {".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm."}) {
    end = std::min(end, name.find(suffix));
  }
  return name.substr(0, end);
}

std::string name_of(Dwarf_Die& entry) {
  Dwarf_Attribute attribute;
  for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&entry, kind, &attribute))) return demangled(name);
  }
  return {};
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned kind) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, kind, &attribute), &number);
  return number;
}

void add_ranges(Dwarf_Die entry, std::vector<Scope>& scopes) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &begin, &end)) > 0;) {
    // The linker leaves the code that it discards at address 0.
    if (begin != 0) scopes.push_back({begin, end, entry});
  }
}

// Outer calls come before inner ones.
void add_inlined_calls(Dwarf_Die parent, std::vector<Scope>& scopes, int depth = 0) {
  Dwarf_Die child;
  if (depth > 256 || dwarf_child(&parent, &child) != 0) return;
  do {
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) add_ranges(child, scopes);
    add_inlined_calls(child, scopes, depth + 1);
  } while (dwarf_siblingof(&child, &child) == 0);
}

template <class Range>
void sort_by_address(std::vector<Range>& ranges) {
  std::stable_sort(ranges.begin(), ranges.end(), [](const Range& a, const Range& b) { return a.begin < b.begin; });
}

template <class Range>
Range* find_range(std::vector<Range>& sorted, std::uint64_t address) {
  const auto after = std::partition_point(sorted.begin(), sorted.end(),
                                          [address](const Range& range) { return range.begin <= address; });
  return after != sorted.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

}  // namespace

struct ModuleSymbols::Tables {
  Dwfl_Callbacks callbacks = {dwfl_build_id_find_elf, dwfl_standard_find_debuginfo, dwfl_offline_section_address};
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session{dwfl_begin(&callbacks), dwfl_end};
  Dwarf_Addr debug_bias = 0;
  std::vector<Symbol> symbols;
  std::vector<Scope> units;
  std::map<void*, std::vector<Scope>> inlined_calls;  // By unit.

  void index_symbols(Dwfl_Module* module) {
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; ++i) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      const char* name = dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
      if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      symbols.push_back({address, address + symbol.st_size, name});
    }
    // Of several names for one address the last is used. The public one, "fopen", is seldom the longer.
    std::stable_sort(symbols.begin(), symbols.end(), [](const Symbol& a, const Symbol& b) {
      return std::strspn(a.name, "_") > std::strspn(b.name, "_");
    });
    sort_by_address(symbols);
  }

  void index_units(Dwfl_Module* module) {
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &debug_bias)) != nullptr;) {
      add_ranges(*unit, units);
    }
    sort_by_address(units);
  }

  // Completes the last location, and adds one for each function that it was inlined into.
  void add_source(std::uint64_t address, std::vector<Location>& locations) {
    Scope* const unit = find_range(units, address);
    if (unit == nullptr) return;
    const auto set_place = [&](const char* file, Dwarf_Word line) {
      locations.back().file = file != nullptr ? file : "";
      locations.back().line = static_cast<std::uint32_t>(line);
    };
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit->entry, address)) {
      int number = 0;
      dwarf_lineno(line, &number);
      set_place(dwarf_linesrc(line, nullptr, nullptr), number);
    }
    const auto [calls, is_new] = inlined_calls.try_emplace(unit->entry.addr);
    if (is_new) add_inlined_calls(unit->entry, calls->second);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit->entry, &files, nullptr);
    for (auto call = calls->second.rbegin(); call != calls->second.rend(); ++call) {
      if (address < call->begin || address >= call->end) continue;
      locations.back().function = name_of(call->entry);
      locations.emplace_back();
      set_place(dwarf_filesrc(files, number_of(call->entry, DW_AT_call_file), nullptr, nullptr),
                number_of(call->entry, DW_AT_call_line));
    }
  }
};

ModuleSymbols::ModuleSymbols(const std::string& path, const std::string& build_id)
    : tables_(std::make_unique<Tables>()) {
  // A report must not wait on the network, or tell a server what was measured.
  unsetenv("DEBUGINFOD_URLS");
  struct stat status{};
  Dwfl* const session = tables_->session.get();
  Dwfl_Module* const module = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)
                                  ? dwfl_report_elf(session, path.c_str(), path.c_str(), -1, 0, true)
                                  : nullptr;
  if (module == nullptr) {
    problem_ = "cannot be read";
    return;
  }
  dwfl_report_end(session, nullptr, nullptr);
  const unsigned char* id = nullptr;
  GElf_Addr id_address = 0;
  const int id_bytes = std::max(dwfl_module_build_id(module, &id, &id_address), 0);
  if (!build_id.empty() && build_id != std::string(id, id + id_bytes)) {
    problem_ = "has changed since it was loaded";
    return;
  }
  tables_->index_symbols(module);
  tables_->index_units(module);
}

ModuleSymbols::~ModuleSymbols() = default;

std::vector<Location> ModuleSymbols::locate(std::uint64_t address) {
  std::vector<Location> locations(1);
  tables_->add_source(address - tables_->debug_bias, locations);
  if (const Symbol* symbol = find_range(tables_->symbols, address))
    locations.back().function = function_name(symbol->name);
  return locations;
}

}  // namespace thimble::heap
