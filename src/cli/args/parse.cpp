// Matching the words of a command line to a Command's arguments.
#include <getopt.h>

#include <algorithm>

#include "base/format.h"
#include "cli/args/command_line.h"
#include "report/suggestion.h"

namespace thimble::cli {
namespace {

// What getopt_long returns. An option without a letter gets kFirstCode plus its position.
constexpr int kPositionalCode = 1;
constexpr int kHelpCode = 'h';
constexpr int kVersionCode = 256;
constexpr int kFirstCode = 257;

// Marks a usage error that already says where to find help.
class ExplainedUsageError : public UsageError {
 public:
  using UsageError::UsageError;
};

}  // namespace

struct Command::Parsed {
  std::vector<std::string> positionals;
  int request = 0;  // kHelpCode or kVersionCode.
};

int Command::run(std::span<const std::string> words) try {
  if (forwarded_ != nullptr) {
    forwarded_->assign(words.begin(), words.end());
    return action_();
  }
  const Parsed parsed = parse_options(words);
  if (parsed.request != 0) {
    print(parsed.request == kHelpCode ? help() : version_ + "\n");
    return kSuccess;
  }
  if (!subcommands_.empty()) return run_subcommand(parsed.positionals);
  accept_positionals(parsed.positionals);
  for (const std::list<Argument>* arguments : {&positionals_, &options_}) {
    for (const Argument& argument : *arguments) {
      if (argument.required_ && !argument.given_) throw UsageError(format("{} is missing", argument.label()));
    }
  }
  return action_();
} catch (const ExplainedUsageError&) {
  throw;
} catch (const UsageError& error) {
  throw ExplainedUsageError(format("{}\n{}Run \"{} --help\" for more.", error.what(), usage(), name_));
}

Command::Parsed Command::parse_options(std::span<const std::string> words) {
  // "+" stops at the first positional argument, and "-" returns each in its turn. ":" reports a missing value.
  std::string letters = positional_ends_options_ || !subcommands_.empty() ? "+:h" : "-:h";
  std::vector<::option> table;
  for (const Argument& argument : options_) {
    const bool has_value = !argument.value_name_.empty();
    const int code = argument.letter_ != 0 ? argument.letter_ : kFirstCode + static_cast<int>(table.size());
    table.push_back({argument.long_name_.c_str(), has_value ? required_argument : no_argument, nullptr, code});
    if (argument.letter_ != 0) letters.append(1, argument.letter_).append(has_value ? ":" : "");
  }
  table.push_back({"help", no_argument, nullptr, kHelpCode});
  if (!version_.empty()) table.push_back({"version", no_argument, nullptr, kVersionCode});
  table.push_back({});

  // In both modes getopt_long leaves the words as they are.
  std::vector<char*> argv{name_.data()};
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  const int argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  Parsed parsed;
  optind = 0;  // Starts afresh.
  while (parsed.request == 0) {
    const char* next_word = argv[std::max(optind, 1)];
    const int code = getopt_long(argc, argv.data(), letters.c_str(), table.data(), nullptr);
    if (code == -1) break;
    const std::string_view word = next_word;
    if (code == kPositionalCode) {
      parsed.positionals.emplace_back(word);
      continue;
    }
    if (code == '?') fail_on_option(word);
    if (code == ':') throw UsageError(format("{} needs a value", word));
    const auto entry = std::find_if(table.begin(), table.end(), [&](const ::option& o) { return o.val == code; });
    // A script that abbreviates an option would break when a later release adds one that starts the same.
    if (word.starts_with("--") && word.substr(2, word.find('=') - 2) != entry->name) fail_on_option(word);
    if (code == kHelpCode || code == kVersionCode) {
      parsed.request = code;
    } else {
      std::next(options_.begin(), entry - table.begin())->accept(optarg != nullptr ? optarg : "");
    }
  }
  parsed.positionals.insert(parsed.positionals.end(), argv.begin() + optind, argv.begin() + argc);
  return parsed;
}

void Command::fail_on_option(std::string_view word) const {
  const std::string_view typed = word.substr(0, word.find('='));
  std::vector<std::string> known{"--help"};
  for (const Argument& argument : options_) known.push_back(argument.label());
  if (std::find(known.begin(), known.end(), typed) != known.end()) throw UsageError(format("{} takes no value", typed));
  throw UsageError(format("unknown option {}{}", typed, report::suggestion(typed, known)));
}

void Command::accept_positionals(std::span<const std::string> words) {
  auto argument = positionals_.begin();
  for (const std::string& word : words) {
    if (argument == positionals_.end()) throw UsageError(format("unexpected argument \"{}\"", word));
    argument->accept(word);
    if (!argument->repeats_) ++argument;
  }
}

int Command::run_subcommand(std::span<const std::string> words) {
  if (words.empty()) throw ExplainedUsageError("a command is missing\n\n" + help());
  if (words[0] == "help") {
    std::vector<std::string> asked(words.begin() + 1, words.end());
    asked.emplace_back("--help");
    return run(asked);
  }
  std::vector<std::string> known;
  for (Command& command : subcommands_) {
    known.push_back(command.name_.substr(name_.size() + 1));
    if (known.back() == words[0]) return command.run(words.subspan(1));
  }
  throw UsageError(format("unknown command \"{}\"{}", words[0], report::suggestion(words[0], known)));
}

}  // namespace thimble::cli
