#include "elf/cow/advice.h"

#include <algorithm>
#include <functional>
#include <map>

#include "elf/cow/process_usage.h"
#include "elf/cow/variables.h"

namespace thimble::elf {
namespace {

// Smaller variables without pointers are nearly all counters, flags and locks, which are meant to be written.
constexpr std::uint64_t kSmallestTable = 256;
constexpr std::uint64_t kSmallestNamelessTable = 4096;

struct Wording {
  char key[24];
  char title[24];
  char explanation[160];
};

constexpr Wording kRemedyWordings[] = {
    {"make_const", "make it const", "if nothing writes to it, const moves it to pages that all processes share"},
    {"use_offsets", "use offsets",
     "the loader writes every pointer; a const table of offsets, indices or inline arrays is shared"},
    {"precompute", "precompute it", "if it is a table filled at start-up, generate it as const data when building"},
    {"constant_initialise", "make it constexpr", "it is declared const, but a constructor fills it at start-up"},
    {"compile_as_pic", "compile with -fPIC", "the loader patches the code itself, so those pages are private too"},
};

const Wording& wording_of(Remedy remedy) { return kRemedyWordings[static_cast<std::size_t>(remedy)]; }

std::optional<Advice> advise_on(const FileUsage& file, const Variable& variable) {
  // Bytes without a name are worth a mention only if they are a sizeable pointer table, as in a stripped library.
  if (variable.name.empty() && (variable.relocations == 0 || variable.bytes() < kSmallestNamelessTable)) {
    return std::nullopt;
  }
  if (variable.ignored || variable.repeated || !is_copy_on_write(variable.kind) || is_cxx_support(variable) ||
      is_profiling_support(variable)) {
    return std::nullopt;
  }
  // A copy relocation brings in another library's variable, whose source is not the user's.
  if (variable.copied) return std::nullopt;
  const bool observed = file.pages && file.pages->dirty;
  const bool changed = variable.change == Change::kChanged;
  if (variable.relocations > 0) {
    // One pointer is not a table.
    if (changed || (variable.relocations == 1 && variable.bytes() < kSmallestTable)) return std::nullopt;
    return Advice{Remedy::kUseOffsets, &file, &variable, variable.dirty_bytes, true};
  }
  if (variable.bytes() < kSmallestTable || variable.kind == DataKind::kDataRelRo) return std::nullopt;
  const Remedy remedy = variable.kind == DataKind::kBss ? Remedy::kPrecompute : Remedy::kMakeConst;
  if (!observed) return Advice{remedy, &file, &variable, variable.bytes(), variable.dirty_bytes == variable.bytes()};
  const bool applies = remedy == Remedy::kPrecompute ? changed : is_const_candidate(variable);
  return applies ? std::optional(Advice{remedy, &file, &variable, variable.dirty_bytes, true}) : std::nullopt;
}

// DWARF is slow to read, so only the files that have advice to show are opened, and each once.
void find_declarations(std::vector<Advice>& all) {
  std::map<const FileUsage*, std::vector<Advice*>> by_file;
  for (Advice& advice : all) {
    if (advice.variable != nullptr) by_file[advice.file].push_back(&advice);
  }
  for (const auto& [file, pieces] : by_file) {
    const Declarations declarations(file->dwarf);
    for (Advice* advice : pieces) {
      const Variable& variable = *advice->variable;
      const Declaration* found = variable.common ? declarations.find(variable.name)
                                                 : declarations.find(variable.section_index, variable.extent.begin);
      if (found == nullptr) continue;
      advice->declaration = *found;
      if (found->is_const && advice->remedy != Remedy::kUseOffsets) advice->remedy = Remedy::kConstantInitialise;
    }
  }
}

}  // namespace

std::string_view key_of(Remedy remedy) { return wording_of(remedy).key; }

std::string_view title_of(Remedy remedy) { return wording_of(remedy).title; }

std::string_view explanation_of(Remedy remedy) { return wording_of(remedy).explanation; }

std::vector<Advice> advise(const Survey& survey, std::size_t limit) {
  std::vector<Advice> all;
  for (const FileUsage& file : survey.files) {
    if (file.pages && file.pages->text_relocations > 0) {
      all.push_back({Remedy::kCompileAsPic, &file, nullptr, file.pages->relocated_text_bytes, true});
    }
    for (const Variable& variable : file.variables) {
      if (std::optional<Advice> advice = advise_on(file, variable)) all.push_back(std::move(*advice));
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Advice::saved_bytes);
  all.resize(std::min(all.size(), limit));
  find_declarations(all);
  return all;
}

}  // namespace thimble::elf
