#include "heap/report/labels.h"

#include <algorithm>

#include "base/format.h"
#include "base/paths.h"

namespace thimble::heap {
namespace {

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

bool is_start_up(const Location& location) {
  const std::string& name = location.function;
  return name == "_start" || name.starts_with("__libc_start") || name == "start_thread" || name == "thread_start" ||
         name.ends_with("clone3") || name == "clone" || name == "__clone";
}

}  // namespace

std::string short_function_name(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string result;
  // Rust writes "<Type as Trait>::method".
  if (const std::size_t length = bracket_length(name); name.starts_with('<') && name.substr(length).starts_with("::")) {
    const std::string_view type = name.substr(1, length - 2);
    result = type.substr(0, std::min(type.find('<'), type.find(" as ")));
    name.remove_prefix(length);
  }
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
  if (location.module == kScriptModuleName) return location.function;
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
  // Rust marks the end of its own start-up, and then calls the program through a closure.
  for (std::size_t kept = size; kept > 2 && size - kept < 24; --kept) {
    if (profile.locations[stack[kept - 1]].function.find("__rust_begin_short_backtrace") == std::string::npos) continue;
    return stack.first(kept - (profile.locations[stack[kept - 2]].function.ends_with("::call_once") ? 2 : 1));
  }
  // Without the C library's symbols, only the name of main tells where start-up ends.
  for (std::size_t kept = size; kept > 0 && size - kept < 5; --kept) {
    const Location& location = profile.locations[stack[kept - 1]];
    if (location.function == "main" && location.module != kScriptModuleName) return stack.first(kept);
  }
  while (size > 1 && is_start_up(profile.locations[stack[size - 1]])) --size;
  return stack.first(size);
}

std::string code_label(const std::string& function, const std::string& place) {
  return place.empty() ? function : format("{}  {}", function, place);
}

}  // namespace thimble::heap
