// What thimble's programs share: describing a command line, and turning errors into exit statuses.
// It is built on getopt_long because a parsing library's code pages would count towards the memory budget.
//
//   void define_detect(Command& command) {
//     auto& options = command.keep<DetectOptions>();
//     command.option("-m,--model", "FILE", options.model, "The detector");
//     command.option("--conf", "SCORE", options.confidence, "The lowest score kept").range(0, 1);
//     command.positional("SOURCE", options.sources, "Pictures or folders").required();
//     command.action([&options] { return detect(options); });
//   }
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "thimble/error.h"

namespace thimble::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kUsage = 2;
inline constexpr int kOverBudget = 3;

// A wrong command line. An action may throw it too.
class UsageError : public Error {
 public:
  using Error::Error;
};

// An option or a positional argument.
class Argument {
 public:
  Argument& required();
  // Both ends are allowed. For numbers and sizes.
  Argument& range(double lowest, double highest);
  // The default that --help names. Unless set here, it is the target's value, if that is not zero or empty.
  Argument& shown_default(std::string text);

  bool given() const { return given_; }

 private:
  friend class Command;

  void accept(std::string_view text);
  void check_range(double number, std::string_view text) const;
  std::string label() const;

  char letter_ = 0;
  std::string long_name_;   // Without dashes. Empty for a positional argument.
  std::string value_name_;  // Empty for a flag.
  std::string help_;
  std::string default_;
  std::string_view group_;
  std::function<void(std::string_view)> store_;
  double lowest_ = -std::numeric_limits<double>::infinity();
  double highest_ = std::numeric_limits<double>::infinity();
  bool required_ = false;
  bool repeats_ = false;
  bool given_ = false;
};

// A program or one of its subcommands. `names` are written "--model" or "-m,--model". Targets must outlive the command.
class Command {
 public:
  Command(std::string name, std::string summary) : name_(std::move(name)), summary_(std::move(summary)) {}
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  // A value that lives as long as the command: the place for targets.
  template <class T>
  T& keep() {
    auto value = std::make_shared<T>();
    kept_.push_back(value);
    return *value;
  }

  Command& subcommand(const std::string& name, std::string summary);

  Argument& flag(std::string_view names, bool& target, std::string help);
  // `target` is a std::string or a number, or a std::optional or std::vector of one. A vector's option may repeat.
  template <class T>
  Argument& option(std::string_view names, std::string value_name, T& target, std::string help) {
    return bind(add_option(names, std::move(value_name), std::move(help)), target);
  }
  // Bytes, written as in "24M".
  Argument& size(std::string_view names, std::uint64_t& target, std::string help);
  Argument& size(std::string_view names, std::optional<std::uint64_t>& target, std::string help);
  Argument& choice(std::string_view names, std::string& target, std::vector<std::string> choices, std::string help);
  // `parse` sees each value given. An Error that it throws becomes a usage error that names the option.
  Argument& custom(std::string_view names, std::string value_name, std::function<void(std::string_view)> parse,
                   std::string help);

  // Filled in order. A vector takes all that remain.
  template <class T>
  Argument& positional(std::string name, T& target, std::string help) {
    return bind(add_positional(std::move(name), std::move(help)), target);
  }
  // Another program's command line: its first word ends our options, with or without "--" before it.
  Argument& trailing_command(std::string name, std::vector<std::string>& target, std::string help);
  // Every word after this subcommand's name goes to `target` unread, --help too: for a helper program.
  void forward_all(std::vector<std::string>& target) { forwarded_ = &target; }

  // Adds --version.
  void version(std::string text) { version_ = std::move(text); }
  // Ends the help, as written: examples, say.
  void footer(std::string text) { footer_ = std::move(text); }
  // What the command does. It returns the exit status.
  void action(std::function<int()> run) { action_ = std::move(run); }

  // Parses the words after the command's name and runs the action, or prints what --help or --version asks for.
  int run(std::span<const std::string> words);
  std::string help() const;

 private:
  struct Parsed;

  Argument& add_option(std::string_view names, std::string value_name, std::string help);
  Argument& add_positional(std::string name, std::string help);
  Parsed parse_options(std::span<const std::string> words);
  void accept_positionals(std::span<const std::string> words);
  int run_subcommand(std::span<const std::string> words);
  std::string usage() const;
  [[noreturn]] void fail_on_option(std::string_view word) const;

  static std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::uint64_t highest);
  static double parse_real(std::string_view text);
  static std::string number_text(double number);

  template <class T>
  static T parse(const Argument& argument, std::string_view text) {
    if constexpr (std::is_same_v<T, std::string>) {
      return T(text);
    } else if constexpr (std::is_integral_v<T>) {
      const std::int64_t number = parse_integer(text, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
      argument.check_range(static_cast<double>(number), text);
      return static_cast<T>(number);
    } else {
      const double number = parse_real(text);
      argument.check_range(number, text);
      return static_cast<T>(number);
    }
  }

  template <class T>
  static Argument& bind(Argument& argument, T& target) {
    if constexpr (std::is_same_v<T, std::string>) {
      argument.default_ = target;
    } else if (target != T{}) {
      argument.default_ = number_text(static_cast<double>(target));
    }
    argument.store_ = [&](std::string_view text) { target = parse<T>(argument, text); };
    return argument;
  }

  template <class T>
  static Argument& bind(Argument& argument, std::optional<T>& target) {
    argument.store_ = [&](std::string_view text) { target = parse<T>(argument, text); };
    return argument;
  }

  template <class T>
  static Argument& bind(Argument& argument, std::vector<T>& target) {
    argument.repeats_ = true;
    argument.store_ = [&](std::string_view text) { target.push_back(parse<T>(argument, text)); };
    return argument;
  }

  std::string name_;  // As typed: "thimble mem run".
  std::string summary_;
  std::string version_;
  std::string footer_;
  std::string_view group_;

  friend class OptionGroup;
  std::list<Argument> options_;
  std::list<Argument> positionals_;
  std::list<Command> subcommands_;
  std::vector<std::shared_ptr<void>> kept_;
  std::function<int()> action_;
  std::vector<std::string>* forwarded_ = nullptr;
  bool positional_ends_options_ = false;
};

// In a long help, the options that are added while this exists come under "Options for `subject`", which is a literal.
class OptionGroup {
 public:
  OptionGroup(Command& command, std::string_view subject)
      : command_(command), outer_(std::exchange(command.group_, subject)) {}
  OptionGroup(const OptionGroup&) = delete;
  OptionGroup& operator=(const OptionGroup&) = delete;
  ~OptionGroup() { command_.group_ = outer_; }

 private:
  Command& command_;
  const std::string_view outer_;
};

// The whole of main(). `name` is what the user types, such as "thimble cow". Errors are printed, and give exit status
// 1, or 2 for a UsageError, or 3 for a BudgetError.
int run_main(int argc, char** argv, std::string name, std::string summary, FunctionRef<void(Command&)> define);

// It is no Error, so that a command does not take it for one bad input among many.
struct ClosedPipe {};

// Writes to standard output at once. A failure ends the command, with an exception that run_main() catches: a full
// disk is an error, while ClosedPipe ends it without a word, as other filters end, unless work was left undone.
void print(std::string_view text);

// Write "error: ...", "warning: ..." or the bare message to standard error, with control characters spelled out.
void print_error(std::string_view message);
void print_warning(std::string_view message);
void print_note(std::string_view message);

}  // namespace thimble::cli
