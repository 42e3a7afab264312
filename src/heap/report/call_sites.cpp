#include "heap/report/call_sites.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/format.h"
#include "base/paths.h"

namespace thimble::heap {
namespace {

using Key = std::pair<std::string, std::string>;

constexpr char kOverflowLabel[] = "(other call sites)";

bool is_in_loader(const Location& location) { return file_name(location.module).starts_with("ld-"); }

class Grouper {
 public:
  Grouper(const Blame& blame, Measure measure, Grouping grouping)
      : blame_(blame), locations_(blame.profile().locations), measure_(measure), grouping_(grouping) {}

  void add(const Site& site) {
    if (measure_.of(site.usage) == 0) return;
    const std::span<const std::uint32_t> stack = shown_stack(blame_.profile(), site);
    if (stack.empty()) return add(groups_[{kOverflowLabel, ""}], site, {}, nullptr);
    const std::size_t blamed = blame_.blamed_frame(stack);
    const Location* const inner = blamed > 0 ? &locations_[stack[blamed - 1]] : nullptr;
    if (inner != nullptr && is_in_loader(locations_[stack[blamed]]) && !is_in_loader(*inner)) {
      // Such as the reserve for exceptions that the C++ library takes in every program.
      return add(groups_[{format("(start-up of {})", file_name(inner->module)), ""}], site, {}, nullptr);
    }
    const bool called_library =
        inner != nullptr && blame_.role_of(stack[blamed - 1]) == Blame::Role::kLibrary && !inner->function.empty() &&
        (inner->module == kScriptModuleName) == (locations_[stack[blamed]].module == kScriptModuleName);
    add(group_of(stack[blamed]), site, stack.subspan(blamed + 1), called_library ? inner : nullptr);
  }

  std::vector<CallSite> finish() {
    std::vector<CallSite> sites;
    for (auto& [key, group] : groups_) {
      std::tie(group.site.function, group.site.place) = key;
      if (group.callee != nullptr) group.site.callee = function_label(*group.callee);
      if (measure_.of(group.site.usage) != 0) sites.push_back(std::move(group.site));
    }
    std::ranges::stable_sort(sites, std::greater(), [this](const CallSite& site) { return measure_.of(site.usage); });
    return sites;
  }

 private:
  struct Group {
    CallSite site;
    const Location* callee = nullptr;
  };

  static void add(Group& group, const Site& site, std::span<const std::uint32_t> callers, const Location* callee) {
    const bool is_same = group.callee != nullptr && callee != nullptr && group.callee->function == callee->function;
    group.callee = group.site.paths.empty() || is_same ? callee : nullptr;
    group.site.usage += site.usage;
    group.site.paths.push_back({callers, &site.usage});
  }

  Group& group_of(std::uint32_t index) {
    Group*& group = by_location_[index];
    if (group != nullptr) return *group;
    const Location& location = locations_[index];
    // A script's top level has the same name in every file.
    const bool is_top_level = grouping_ == Grouping::kByFunction && location.function == "<module>";
    const std::string function =
        is_top_level ? format("<module> of {}", file_name(location.file)) : function_label(location);
    group = &groups_[{function, grouping_ == Grouping::kByLine ? place_label(location) : ""}];
    return *group;
  }

  const Blame& blame_;
  const std::vector<Location>& locations_;
  Measure measure_;
  Grouping grouping_;
  std::map<Key, Group> groups_;
  std::unordered_map<std::uint32_t, Group*> by_location_;
};

}  // namespace

const Process* process_of(const Profile& profile, Measure measure) {
  if (measure.figure == &Usage::resident_bytes) return &profile.largest_process(&Totals::peak_rss_bytes);
  if (measure.figure != &Usage::peak_bytes) return nullptr;
  return &profile.largest_process(measure.pool == Pool::kHeap ? &Totals::peak_bytes : &Totals::mapped_peak_bytes);
}

std::vector<CallSite> call_sites(const Blame& blame, Measure measure, Grouping grouping) {
  Grouper grouper(blame, measure, grouping);
  const Process* const only = process_of(blame.profile(), measure);
  for (const Process& process : blame.profile().processes) {
    if (only != nullptr && &process != only) continue;
    for (const Site& site : measure.sites_of(process)) grouper.add(site);
  }
  return grouper.finish();
}

std::vector<CallSite> call_sites(const Profile& profile, Measure measure) {
  return call_sites(Blame(profile, {}), measure);
}

std::vector<Branch> branches_of(const Profile& profile, std::span<const CallPath> paths, Measure measure) {
  std::vector<Branch> branches;
  std::map<Key, std::size_t> by_label;
  std::unordered_map<std::uint32_t, std::size_t> by_location;
  for (const CallPath& path : paths) {
    if (path.callers.empty()) continue;
    const auto [known, is_new] = by_location.try_emplace(path.callers[0]);
    if (is_new) {
      const Location& caller = profile.locations[path.callers[0]];
      known->second =
          by_label.try_emplace({function_label(caller), place_label(caller)}, branches.size()).first->second;
      if (known->second == branches.size()) branches.push_back({&caller});
    }
    branches[known->second].usage += *path.usage;
    branches[known->second].paths.push_back({path.callers.subspan(1), path.usage});
  }
  std::ranges::stable_sort(branches, std::greater(), [&](const Branch& branch) { return measure.of(branch.usage); });
  return branches;
}

}  // namespace thimble::heap
