// The text of --help.
#include <algorithm>

#include "base/format.h"
#include "cli/args/command_line.h"

namespace thimble::cli {
namespace {

constexpr std::size_t kLineWidth = 100;
constexpr std::size_t kWidestTerm = 26;  // A longer one gets a line to itself.
constexpr std::size_t kMostUngroupedOptions = 16;

struct Entry {
  std::string term;
  std::string meaning;
};

// Breaks `text`, which starts in column `indent`, into lines that all do.
std::string wrap(std::string_view text, std::size_t indent) {
  std::string out;
  while (indent + text.size() > kLineWidth) {
    const std::size_t space = text.rfind(' ', kLineWidth - indent);
    if (space == std::string_view::npos) break;
    out.append(text.substr(0, space)).append("\n").append(indent, ' ');
    text.remove_prefix(space + 1);
  }
  return out.append(text).append("\n");
}

std::string section(std::string_view title, const std::vector<Entry>& entries) {
  if (entries.empty()) return "";
  std::size_t width = 0;
  for (const Entry& entry : entries) {
    if (entry.term.size() <= kWidestTerm) width = std::max(width, entry.term.size());
  }
  std::string out = format("\n{}:\n", title);
  for (const Entry& entry : entries) {
    const bool own_line = entry.term.size() > width;
    if (own_line) out += format("  {}\n", entry.term);
    out += format("  {:{}}  {}", own_line ? "" : entry.term, width, wrap(entry.meaning, width + 4));
  }
  return out;
}

}  // namespace

std::string Command::usage() const {
  std::string line = "Usage: " + name_;
  if (!subcommands_.empty()) return line + " COMMAND ...\n";
  if (!options_.empty()) line += " [OPTION...]";
  for (const Argument& argument : options_) {
    if (argument.required_) line += format(" {} {}", argument.label(), argument.value_name_);
  }
  if (positional_ends_options_) line += " --";
  for (const Argument& argument : positionals_) {
    const std::string name = argument.value_name_ + (argument.repeats_ ? "..." : "");
    line += argument.required_ ? format(" {}", name) : format(" [{}]", name);
  }
  return line + "\n";
}

std::string Command::help() const {
  const auto meaning = [](const Argument& argument) {
    return argument.default_.empty() ? argument.help_ : format("{} (default: {})", argument.help_, argument.default_);
  };
  std::vector<Entry> commands;
  for (const Command& command : subcommands_) {
    commands.push_back({command.name_.substr(name_.size() + 1), command.summary_});
  }
  std::vector<Entry> positionals;
  for (const Argument& argument : positionals_) positionals.push_back({argument.value_name_, meaning(argument)});
  std::vector<std::pair<std::string_view, std::vector<Entry>>> groups(1);
  for (const Argument& argument : options_) {
    std::string term = (argument.letter_ != 0 ? format("-{}, ", argument.letter_) : "    ") + argument.label();
    if (!argument.value_name_.empty()) term.append(" ").append(argument.value_name_);
    const std::string_view subject = options_.size() > kMostUngroupedOptions ? argument.group_ : "";
    auto group = std::ranges::find(groups, subject, [](const auto& each) { return each.first; });
    if (group == groups.end()) group = groups.insert(group, {subject, {}});
    group->second.push_back({std::move(term), meaning(argument)});
  }
  groups[0].second.push_back({"-h, --help", "Show this help"});
  if (!version_.empty()) groups[0].second.push_back({"    --version", "Show the version"});

  std::string out =
      wrap(summary_, 0) + "\n" + usage() + section("Commands", commands) + section("Arguments", positionals);
  for (const auto& [subject, options] : groups)
    out += section(subject.empty() ? "Options" : format("Options for {}", subject), options);
  if (!footer_.empty()) out += format("\n{}{}", footer_, footer_.ends_with('\n') ? "" : "\n");
  return out;
}

}  // namespace thimble::cli
