// The writable memory of ELF files, variable by variable. Every writable byte belongs to exactly one Variable, named
// or not, so totals are sums of what is listed, and agree with size(1).
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "elf/declarations.h"
#include "elf/range_set.h"

namespace thimble::elf {

enum class DataKind {
  kData,          // Initialised, and private once written.
  kBss,           // Zero, and private once written.
  kDataRel,       // Writable, with pointers that the loader fills in.
  kDataRelRo,     // Constant, with pointers that the loader fills in.
  kTdata,         // Thread-local and initialised.
  kTbss,          // Thread-local and zero.
  kInitFini,      // Lists of constructors and destructors.
  kLinkerTables,  // The GOT, the dynamic table and the like.
};

inline constexpr std::array kDataKinds{DataKind::kData,  DataKind::kBss,  DataKind::kDataRel,  DataKind::kDataRelRo,
                                       DataKind::kTdata, DataKind::kTbss, DataKind::kInitFini, DataKind::kLinkerTables};

// As in JSON and CSV: "data_rel_ro".
std::string_view key_of(DataKind kind);

// The first four kinds: the variables that a process pays for once, and that a programmer can do something about.
inline bool is_copy_on_write(DataKind kind) { return kind <= DataKind::kDataRelRo; }
inline bool is_thread_local(DataKind kind) { return kind == DataKind::kTdata || kind == DataKind::kTbss; }

// A variable in a running process, against what the file and the loader put there.
enum class Change { kUnknown, kUnchanged, kChanged };

struct Variable {
  std::string name;  // As in the symbol table. Empty for bytes that no symbol covers.
  std::vector<std::string> aliases;
  std::string section;
  std::uint32_t section_index = 0;  // Only in an object, where `extent` counts from the start of the section.
  DataKind kind = DataKind::kData;
  Range extent;
  std::uint64_t relocations = 0;
  // How much of it lies on pages that loading makes private, or that the process has. An estimate in an object.
  std::uint64_t dirty_bytes = 0;
  bool common = false;
  bool copied = false;  // A library's variable, which the loader copies into the program.
  // The COMDAT group or common name, of which the linker keeps one copy; and whether an earlier file has that copy.
  std::string group;
  bool repeated = false;
  bool ignored = false;  // By a filter.
  Change change = Change::kUnknown;

  std::uint64_t bytes() const { return extent.size(); }
};

// The pages of a program or library, by the addresses that it was linked for. The first four have none in common.
struct PageUsage {
  RangeSet relocated;  // Private as soon as the file is loaded.
  RangeSet loader;     // The same, though nothing is relocated: the dynamic table, and the start of .bss.
  RangeSet on_write;   // Private only once the program writes to them.
  RangeSet read_only;  // In a writable segment, but protected before anything writes to them.
  // Relocations outside the writable segments, and the pages that they take.
  std::uint64_t text_relocations = 0;
  std::uint64_t relocated_text_bytes = 0;
  std::optional<RangeSet> dirty;  // What a running process has made private.
  std::uint64_t load_bias = 0;    // What that process adds to the addresses.

  RangeSet at_load() const;
};

enum class FileType { kObject, kProgram, kLibrary };

struct FileUsage {
  std::string path;
  std::string member;  // In an archive. The second member called "a.o" is "a.o#2".
  FileType type = FileType::kObject;
  bool has_symbols = true;  // Without them only exported variables have names.
  std::string debug_file;
  DwarfSource dwarf;
  std::vector<Variable> variables;  // By section, then address.
  std::optional<PageUsage> pages;   // Not for objects.

  // "libfoo.a(a.o)".
  std::string name() const { return member.empty() ? path : path + "(" + member + ")"; }
};

struct Totals {
  std::array<std::uint64_t, kDataKinds.size()> by_kind{};
  std::array<std::uint64_t, kDataKinds.size()> named_by_kind{};
  std::uint64_t common_bytes = 0;    // Part of .bss.
  std::uint64_t repeated_bytes = 0;  // Part of the copy-on-write kinds.
  std::uint64_t ignored_bytes = 0;   // Counted nowhere else.
  std::uint64_t relocations = 0;

  std::uint64_t linked_files = 0;
  std::uint64_t relocated_pages = 0;
  std::uint64_t load_pages = 0;  // The relocated pages and the loader's.
  std::uint64_t on_write_pages = 0;
  std::optional<std::uint64_t> dirty_pages;

  void add(const FileUsage& file, std::uint64_t page_bytes);
  std::uint64_t bytes(DataKind kind) const { return by_kind[static_cast<std::size_t>(kind)]; }
  std::uint64_t named_bytes(DataKind kind) const { return named_by_kind[static_cast<std::size_t>(kind)]; }
  // The copy-on-write kinds, less what the linker drops.
  std::uint64_t cow_bytes() const;
};

// An input that gave no figures.
struct Problem {
  std::string file;
  std::string cause;
};

struct Survey {
  std::uint64_t page_bytes = 0;
  std::vector<FileUsage> files;
  std::vector<Problem> errors;
  std::vector<Problem> skipped;   // Found in a folder, and not something to measure.
  std::uint64_t other_files = 0;  // The same, but nothing like a binary, so only counted.
  std::vector<std::string> warnings;

  Totals totals() const;
  Totals totals_of(const FileUsage& file) const;
  // What --max-pages limits: pages measured in a process, or private at load, or for objects an estimate of those.
  std::uint64_t private_pages() const;
};

}  // namespace thimble::elf
