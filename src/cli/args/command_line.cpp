// Describing arguments and reading their values.
#include "cli/args/command_line.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/byte_size.h"
#include "base/error.h"

namespace thimble::cli {

Argument& Argument::required() {
  required_ = true;
  return *this;
}

Argument& Argument::range(double lowest, double highest) {
  lowest_ = lowest;
  highest_ = highest;
  return *this;
}

Argument& Argument::shown_default(std::string text) {
  default_ = std::move(text);
  return *this;
}

void Argument::accept(std::string_view text) {
  given_ = true;
  try {
    store_(text);
  } catch (const Error& error) {
    throw UsageError(format("{}: {}", label(), error.what()));
  }
}

void Argument::check_range(double number, std::string_view text) const {
  if (number < lowest_) fail("{} is too small: the least is {}", text, lowest_);
  if (number > highest_) fail("{} is too large: the most is {}", text, highest_);
}

std::string Argument::label() const { return long_name_.empty() ? value_name_ : "--" + long_name_; }

Command& Command::subcommand(const std::string& name, std::string summary) {
  return subcommands_.emplace_back(name_ + " " + name, std::move(summary));
}

Argument& Command::flag(std::string_view names, bool& target, std::string help) {
  return custom(names, "", [&target](std::string_view) { target = true; }, std::move(help));
}

Argument& Command::size(std::string_view names, std::uint64_t& target, std::string help) {
  Argument& argument = add_option(names, "SIZE", std::move(help));
  if (target != 0) argument.default_ = format_byte_size(target);
  argument.store_ = [&](std::string_view text) {
    target = parse_byte_size(text);
    argument.check_range(static_cast<double>(target), text);
  };
  return argument;
}

Argument& Command::size(std::string_view names, std::optional<std::uint64_t>& target, std::string help) {
  Argument& argument = add_option(names, "SIZE", std::move(help));
  argument.store_ = [&](std::string_view text) {
    target = parse_byte_size(text);
    argument.check_range(static_cast<double>(*target), text);
  };
  return argument;
}

Argument& Command::choice(std::string_view names, std::string& target, std::vector<std::string> choices,
                          std::string help) {
  std::string listed;
  for (const std::string& word : choices) listed += (listed.empty() ? "" : "|") + word;
  auto store = [&target, listed, allowed = std::move(choices)](std::string_view text) {
    if (std::find(allowed.begin(), allowed.end(), text) == allowed.end()) fail("\"{}\" is not one of {}", text, listed);
    target = text;
  };
  return custom(names, listed, std::move(store), std::move(help)).shown_default(target);
}

Argument& Command::custom(std::string_view names, std::string value_name, std::function<void(std::string_view)> parse,
                          std::string help) {
  Argument& argument = add_option(names, std::move(value_name), std::move(help));
  argument.store_ = std::move(parse);
  return argument;
}

Argument& Command::trailing_command(std::string name, std::vector<std::string>& target, std::string help) {
  positional_ends_options_ = true;
  return positional(std::move(name), target, std::move(help));
}

Argument& Command::add_option(std::string_view names, std::string value_name, std::string help) {
  Argument& argument = options_.emplace_back();
  if (names.find(',') == 2) {
    argument.letter_ = names[1];
    names.remove_prefix(3);
  }
  THIMBLE_CHECK(names.starts_with("--") && argument.letter_ != 'h');
  argument.long_name_ = names.substr(2);
  argument.value_name_ = std::move(value_name);
  argument.help_ = std::move(help);
  argument.group_ = group_;
  return argument;
}

Argument& Command::add_positional(std::string name, std::string help) {
  Argument& argument = positionals_.emplace_back();
  argument.value_name_ = std::move(name);
  argument.help_ = std::move(help);
  return argument;
}

std::int64_t Command::parse_integer(std::string_view text, std::int64_t lowest, std::uint64_t highest) {
  std::int64_t number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem == std::errc::invalid_argument || end != text.data() + text.size()) {
    fail("\"{}\" is not a whole number", text);
  }
  if (problem != std::errc() || number < lowest || (number > 0 && static_cast<std::uint64_t>(number) > highest)) {
    fail("{} is out of range", text);
  }
  return number;
}

// strtod is in the shared C library, while from_chars would link its own tables. No locale is ever set.
double Command::parse_real(std::string_view text) {
  const std::string terminated(text);
  char* end = nullptr;
  const double number = std::strtod(terminated.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number)) fail("\"{}\" is not a number", text);
  return number;
}

std::string Command::number_text(double number) { return format("{:.7g}", number); }

}  // namespace thimble::cli
