// What to change in the source, ranked by the private memory that it would save in each process.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "elf/cow/usage.h"

namespace thimble::elf {

enum class Remedy {
  kMakeConst,
  kUseOffsets,
  kPrecompute,
  kConstantInitialise,  // It is declared const, but a constructor fills it.
  kCompileAsPic,
};

// As in JSON: "make_const".
std::string_view key_of(Remedy remedy);
// A few words, and the sentence behind them.
std::string_view title_of(Remedy remedy);
std::string_view explanation_of(Remedy remedy);

struct Advice {
  Remedy remedy = Remedy::kMakeConst;
  const FileUsage* file = nullptr;
  const Variable* variable = nullptr;  // Null for advice about a whole file.
  // Neighbours close up when a variable leaves, so a part of a page counts.
  std::uint64_t saved_bytes = 0;
  // Whether those bytes are known to be private. Otherwise they are only if the program writes to their pages.
  bool certain = false;
  std::optional<Declaration> declaration;
};

// At most `limit` pieces, the largest saving first.
std::vector<Advice> advise(const Survey& survey, std::size_t limit);

}  // namespace thimble::elf
