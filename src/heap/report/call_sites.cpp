#include "heap/report/call_sites.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/format.h"
#include "base/paths.h"

namespace thimble::heap {
namespace {

constexpr char kOverflowLabel[] = "(other call sites)";

// The length of "operator<<", "operator()" or "operator new[]" at the start of `text`; 0 for anything else.
std::size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord) || text.size() == kWord.size()) return 0;
  if (text.substr(kWord.size()).starts_with("()")) return kWord.size() + 2;
  if (text[kWord.size()] == ' ') return std::min(text.find_first_of("(<"), text.size());
  const std::size_t end = std::min(text.find_first_not_of("<>=!+-*/%&|^~[],", kWord.size()), text.size());
  return end > kWord.size() ? end : 0;
}

// The length of the bracketed part that opens `text`.
std::size_t bracket_length(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '<' || text[i] == '(') ++depth;
    if ((text[i] == '>' || text[i] == ')') && --depth == 0) return i + 1;
  }
  return text.size();
}

// Containers and the usual wrappers of malloc say nothing about who wanted the memory.
bool is_plumbing(const Location& location) {
  if (file_name(location.module).starts_with("libstdc++") || location.file.find("/include/c++/") != std::string::npos) {
    return true;
  }
  const std::string name = short_function_name(location.function);
  for (const char* start : {"std::", "__gnu_cxx::", "operator new", "alloc::", "__rust_", "__rdl_", "g_malloc",
                            "g_realloc", "av_malloc", "av_realloc", "cv::fastMalloc", "_PyMem_Raw", "PyMem_"}) {
    if (name.starts_with(start)) return true;
  }
  return name == "xmalloc" || name == "xcalloc" || name == "xrealloc" || name == "xstrdup";
}

bool is_in_loader(const Location& location) { return file_name(location.module).starts_with("ld-"); }

bool is_start_up(const Location& location) {
  const std::string& name = location.function;
  return name == "_start" || name.starts_with("__libc_start") || name == "start_thread" || name == "thread_start" ||
         name.ends_with("clone3") || name == "clone" || name == "__clone";
}

class Grouper {
 public:
  Grouper(const Profile& profile, Measure measure, Grouping grouping)
      : profile_(profile), measure_(measure), grouping_(grouping), plumbing_(profile.locations.size()) {}

  void add(const Site& site) {
    const std::uint64_t amount = site.usage.*measure_;
    if (amount == 0) return;
    std::span<const std::uint32_t> stack = shown_stack(profile_, site);
    const auto first = std::find_if(stack.begin(), stack.end(), [this](std::uint32_t i) { return !plumbing(i); });
    Key key(kOverflowLabel, "");
    if (first != stack.end() && first != stack.begin() && is_in_loader(profile_.locations[*first]) &&
        !is_in_loader(profile_.locations[first[-1]])) {
      // Such as the reserve for exceptions that the C++ library takes in every program.
      key = {format("(start-up of {})", file_name(profile_.locations[first[-1]].module)), ""};
      stack = {};
    } else if (!stack.empty()) {
      if (first != stack.end()) stack = {first, stack.end()};
      key = key_of(profile_.locations[stack[0]]);
    }
    Group& group = groups_[key];
    group.site.usage += site.usage;
    group.site.stack_count += 1;
    if (amount <= group.largest) return;
    group.largest = amount;
    group.site.callers = stack.subspan(stack.empty() ? 0 : 1);
  }

  std::vector<CallSite> finish() {
    std::vector<CallSite> sites;
    for (auto& [key, group] : groups_) {
      std::tie(group.site.function, group.site.place) = key;
      sites.push_back(std::move(group.site));
    }
    std::stable_sort(sites.begin(), sites.end(),
                     [this](const CallSite& a, const CallSite& b) { return a.usage.*measure_ > b.usage.*measure_; });
    return sites;
  }

 private:
  using Key = std::pair<std::string, std::string>;

  struct Group {
    CallSite site;
    std::uint64_t largest = 0;
  };

  Key key_of(const Location& location) const {
    return {function_label(location), grouping_ == Grouping::kByLine ? place_label(location) : ""};
  }

  bool plumbing(std::uint32_t index) {
    if (!plumbing_[index]) plumbing_[index] = is_plumbing(profile_.locations[index]);
    return *plumbing_[index];
  }

  const Profile& profile_;
  Measure measure_;
  Grouping grouping_;
  std::vector<std::optional<bool>> plumbing_;
  std::map<Key, Group> groups_;
};

}  // namespace

std::string short_function_name(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string result;
  while (!name.empty()) {
    std::size_t length = operator_length(name);
    if (length > 0) {
      result += name.substr(0, length);
      if (name.substr(length).starts_with(' ')) ++length;
    } else if (name.starts_with(kAnonymous)) {
      length = kAnonymous.size();
    } else if (name[0] == '<' || name[0] == '(') {
      length = bracket_length(name);
      if (name[0] == '<') result += "<>";
      for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
        if (name[0] == '(' && name.substr(length).starts_with(qualifier)) length += qualifier.size();
      }
    } else {
      length = 1;
      result += name[0];
      // What came before a space was the return type. A name that is not C++ has no parameters after it.
      if (name[0] == ' ' && name.find('(') != std::string_view::npos) result.clear();
    }
    name.remove_prefix(length);
  }
  return result;
}

std::string function_label(const Location& location) {
  if (location.function.empty()) {
    return format("{}{}{:#x}", file_name(location.module), location.module.empty() ? "" : "+", location.address);
  }
  const std::string name = short_function_name(location.function);
  return name.empty() ? location.function : name;
}

std::string place_label(const Location& location) {
  if (!location.file.empty()) return format("{}:{}", file_name(location.file), location.line);
  return location.function.empty() ? "" : std::string(file_name(location.module));
}

std::span<const std::uint32_t> shown_stack(const Profile& profile, const Site& site) {
  const std::span<const std::uint32_t> stack = site.stack;
  std::size_t size = stack.size();
  // Without the C library's symbols, only the name of main tells where start-up ends.
  for (std::size_t kept = size; kept > 0 && size - kept < 5; --kept) {
    if (profile.locations[stack[kept - 1]].function == "main") return stack.first(kept);
  }
  while (size > 1 && is_start_up(profile.locations[stack[size - 1]])) --size;
  return stack.first(size);
}

std::vector<CallSite> call_sites(const Profile& profile, Measure measure, Grouping grouping) {
  Grouper grouper(profile, measure, grouping);
  const Process* const only = measure == &Usage::peak_bytes ? &profile.largest_process() : nullptr;
  for (const Process& process : profile.processes) {
    if (only != nullptr && &process != only) continue;
    for (const Site& site : process.sites) grouper.add(site);
  }
  return grouper.finish();
}

}  // namespace thimble::heap
