#include "elf/cow/difference.h"

#include <algorithm>
#include <functional>
#include <map>

#include "elf/cow/listing.h"

namespace thimble::elf {
namespace {

// Compilers number static variables, as in "buffer.3" and "table.llvm.1234", and renumber them at any edit.
std::string stable_name(const Variable& variable) {
  std::string name = display_name(variable);
  const std::size_t dot = name.find_last_not_of("0123456789");
  if (dot != std::string::npos && dot > 0 && dot + 1 < name.size() && name[dot] == '.') name.resize(dot);
  for (const std::string_view suffix : {".llvm", ".lto_priv"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  return name;
}

}  // namespace

std::vector<VariableDifference> compare_surveys(const Survey& before, const Survey& after) {
  std::map<std::pair<std::string, DataKind>, VariableDifference> by_name;
  for (const bool is_new : {false, true}) {
    for (const FileUsage& file : (is_new ? after : before).files) {
      for (const Variable& variable : file.variables) {
        if (variable.ignored || variable.repeated) continue;
        VariableDifference& difference = by_name[{stable_name(variable), variable.kind}];
        (is_new ? difference.new_bytes : difference.old_bytes) += variable.bytes();
        (is_new ? difference.new_relocations : difference.old_relocations) += variable.relocations;
      }
    }
  }
  std::vector<VariableDifference> differences;
  for (auto& [key, difference] : by_name) {
    if (difference.old_bytes == difference.new_bytes && difference.old_relocations == difference.new_relocations)
      continue;
    difference.name = key.first;
    difference.kind = key.second;
    differences.push_back(std::move(difference));
  }
  std::ranges::stable_sort(differences, std::greater(),
                           [](const VariableDifference& d) { return growth(d.old_bytes, d.new_bytes); });
  return differences;
}

}  // namespace thimble::elf
