// libdw's own searches for a symbol or a scope are linear, and it finds no unit in files without .debug_aranges, which
// Clang leaves out. So this indexes symbols, units and scopes once.
#include "heap/profile/module_symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/paths.h"
#include "elf/debug_file.h"
#include "elf/zstd_sections.h"
#include "heap/profile/function_names.h"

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

std::string name_of(Dwarf_Die& entry) {
  Dwarf_Attribute attribute;
  for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&entry, kind, &attribute))) return function_name(name);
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

// The entries of a skeleton unit are in a .dwo file, and its line table stays with it. False if that file is missing.
bool entries_of(const Dwarf_Die& unit, Dwarf_Die& entries) {
  std::uint8_t type = 0;
  Dwarf_Die split{};
  entries = unit;
  if (dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0) return true;
  if (type == DW_UT_skeleton && split.addr != nullptr) entries = split;
  return type != DW_UT_skeleton || split.addr != nullptr;
}

std::vector<std::string> candidates_for(const std::string& path, const std::string& build_id,
                                        const SymbolSearch& search, const std::vector<std::string>& debug_folders) {
  std::vector<std::string> paths;
  // Without a build id, a file of the same name could be anything.
  if (!build_id.empty()) {
    for (const std::string& folder : search.debug_folders) {
      const std::string beside = join_path(folder, file_name(path));
      paths.insert(paths.end(), {folder + path + ".debug", folder + path, beside + ".debug", beside});
    }
  }
  paths.push_back(search.sysroot + path);
  if (!build_id.empty()) {
    if (!search.sysroot.empty()) paths.push_back(path);
    for (const std::string& folder : debug_folders) paths.push_back(elf::build_id_path(folder, build_id));
  }
  return paths;
}

// The file that says most about the module: one with DWARF if there is any. Empty, with `problem` set, if none.
std::string best_file(const std::string& path, const std::string& build_id, const SymbolSearch& search,
                      std::string& problem) {
  std::vector<std::string> debug_folders = search.debug_folders;
  if (!search.sysroot.empty()) debug_folders.push_back(search.sysroot + elf::kSystemDebugFolder);
  debug_folders.emplace_back(elf::kSystemDebugFolder);
  std::string best;
  bool has_changed = false;
  for (const std::string& candidate : candidates_for(path, build_id, search, debug_folders)) {
    struct stat status{};
    if (stat(candidate.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    try {
      const elf::MappedFile mapped(candidate);
      const elf::ElfFile file(mapped.bytes());
      if (!build_id.empty() && file.build_id() != build_id) {
        has_changed = true;
        continue;
      }
      if (elf::has_dwarf(file)) return candidate;
      if (std::string debug = elf::find_debug_file(file, candidate, debug_folders); !debug.empty()) return debug;
      if (best.empty()) best = candidate;
    } catch (const Error&) {
      continue;
    }
  }
  if (best.empty()) problem = has_changed ? "has changed since it was loaded" : "cannot be read";
  return best;
}

}  // namespace

struct ModuleSymbols::Tables {
  Dwfl_Callbacks callbacks = {dwfl_build_id_find_elf, dwfl_standard_find_debuginfo, dwfl_offline_section_address};
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session{dwfl_begin(&callbacks), dwfl_end};
  Dwarf_Addr debug_bias = 0;
  std::vector<Symbol> symbols;
  std::vector<Scope> units;
  std::map<void*, std::vector<Scope>> inlined_calls;  // By unit.
  bool lacks_split_unit = false;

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
    if (is_new) {
      Dwarf_Die entries;
      lacks_split_unit |= !entries_of(unit->entry, entries);
      add_inlined_calls(entries, calls->second);
    }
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

ModuleSymbols::ModuleSymbols(const std::string& path, const std::string& build_id, const SymbolSearch& search)
    : tables_(std::make_unique<Tables>()) {
  // A report must not wait on the network, or tell a server what was measured.
  unsetenv("DEBUGINFOD_URLS");
  const std::string chosen = best_file(path, build_id, search, problem_);
  if (chosen.empty()) return;
  FileDescriptor file;
  try {
    file = elf::open_without_zstd(chosen);
  } catch (const Error& error) {
    problem_ = format("cannot be read: {}", error.what());
    return;
  }
  Dwfl* const session = tables_->session.get();
  Dwfl_Module* const module = dwfl_report_elf(session, chosen.c_str(), chosen.c_str(), file.get(), 0, true);
  if (module == nullptr) {
    problem_ = "cannot be read";
    return;
  }
  file.release();  // The session closes it.
  dwfl_report_end(session, nullptr, nullptr);
  tables_->index_symbols(module);
  tables_->index_units(module);
}

ModuleSymbols::~ModuleSymbols() = default;

bool ModuleSymbols::lacks_split_unit() const { return tables_->lacks_split_unit; }

std::vector<Location> ModuleSymbols::locate(std::uint64_t address) {
  std::vector<Location> locations(1);
  tables_->add_source(address - tables_->debug_bias, locations);
  if (const Symbol* symbol = find_range(tables_->symbols, address))
    locations.back().function = function_name(symbol->name);
  return locations;
}

}  // namespace thimble::heap
