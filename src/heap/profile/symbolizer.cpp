#include "heap/profile/symbolizer.h"

#include <algorithm>

#include "base/format.h"

namespace thimble::heap {
namespace {

std::string start_of_gap(const std::string& path) { return format("Function names in {}, which ", path); }

// The locations of one call, with those that it was inlined into, follow one another.
bool is_same_call(const Location& a, const Location& b) {
  return a.module.starts_with('/') && a.module == b.module && a.address == b.address;
}

}  // namespace

ModuleSymbols& SymbolFiles::open(const ModuleFile& file) {
  return modules_.try_emplace({file.path, file.build_id}, file.path, file.build_id, search_).first->second;
}

std::vector<std::uint32_t> Symbolizer::locate(const CodePlace& place) {
  if (const Location* const line = place.script_line) {
    const auto [known, is_new] = script_lines_.try_emplace({line->file, line->function, line->line});
    if (is_new) known->second = add(*line);
    return {known->second};
  }
  const ModuleFile none;
  const ModuleFile& file = place.module != nullptr ? *place.module : none;
  Module& module = open(file);
  // The instruction after a call may belong to the next line, or to the next function.
  const std::uint64_t address = place.return_address - 1 - file.bias;
  std::vector<std::uint32_t>& indices = module.named[address];
  if (!indices.empty()) return indices;
  for (Location& location : module.symbols != nullptr ? module.symbols->locate(address) : std::vector<Location>(1)) {
    location.module = file.path;
    location.address = address;
    indices.push_back(add(std::move(location)));
  }
  if (module.symbols != nullptr && module.symbols->lacks_split_unit() && !std::exchange(module.is_noted, true)) {
    profile_.not_seen.push_back(start_of_gap(file.path) + "has inlined calls in .dwo files that are missing.");
  }
  return indices;
}

Symbolizer::Module& Symbolizer::open(const ModuleFile& file) {
  const auto [place, is_new] = modules_.try_emplace({file.path, file.build_id});
  Module& module = place->second;
  // Code made at run time and the kernel's own page have no file.
  if (!is_new || !file.path.starts_with('/')) return module;
  if (!file.build_id.empty()) profile_.build_ids.try_emplace(file.path, file.build_id);
  module.symbols = &files_.open(file);
  if (!module.symbols->problem().empty()) {
    profile_.not_seen.push_back(start_of_gap(file.path) + module.symbols->problem() + ".");
  }
  return module;
}

std::uint32_t Symbolizer::add(Location location) {
  profile_.locations.push_back(std::move(location));
  return static_cast<std::uint32_t>(profile_.locations.size() - 1);
}

void name_again(Profile& profile, SymbolFiles& files) {
  const std::vector<Location> old = std::exchange(profile.locations, {});
  // For the first location of each call, its new ones. The others have none.
  std::vector<std::vector<std::uint32_t>> renamed(old.size());
  std::map<std::string, const ModuleSymbols*> modules;
  for (std::size_t first = 0, end = 0; first < old.size(); first = end) {
    for (end = first + 1; end < old.size() && is_same_call(old[first], old[end]);) ++end;
    std::vector<Location> call(old.begin() + first, old.begin() + end);
    if (const std::string& path = old[first].module; path.starts_with('/')) {
      const auto id = profile.build_ids.find(path);
      ModuleSymbols& symbols = files.open({path, id != profile.build_ids.end() ? id->second : ""});
      modules[path] = &symbols;
      std::vector<Location> found = symbols.locate(old[first].address);
      if (!found[0].file.empty() || (call[0].file.empty() && !found[0].function.empty())) call = std::move(found);
    }
    for (Location& location : call) {
      location.module = old[first].module;
      location.address = old[first].address;
      renamed[first].push_back(static_cast<std::uint32_t>(profile.locations.size()));
      profile.locations.push_back(std::move(location));
    }
  }
  const auto rename = [&](std::vector<std::uint32_t>& stack) {
    for (const std::uint32_t index : std::exchange(stack, {})) {
      stack.insert(stack.end(), renamed[index].begin(), renamed[index].end());
    }
  };
  for (Process& process : profile.processes) {
    for (Site& site : process.sites) rename(site.stack);
    for (Site& site : process.mapping_sites) rename(site.stack);
    for (Owner& owner : process.owners) rename(owner.stack);
  }
  for (const auto& [path, symbols] : modules) {
    const std::string start = start_of_gap(path);
    std::erase_if(profile.not_seen, [&](const std::string& gap) { return gap.starts_with(start); });
    if (!symbols->problem().empty()) profile.not_seen.push_back(start + symbols->problem() + " here.");
  }
}

}  // namespace thimble::heap
