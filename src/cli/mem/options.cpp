#include "cli/mem/options.h"

#include <algorithm>
#include <charconv>
#include <csignal>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::cli {
namespace {

std::uint64_t nanoseconds_of(std::string_view text) {
  double seconds = -1;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), seconds).ptr;
  if (end != text.data() + text.size() || !(seconds >= 0 && seconds <= 1e9))
    fail("\"{}\" is not a number of seconds", text);
  return static_cast<std::uint64_t>(seconds * 1e9);
}

std::string existing_folder(std::string_view text) {
  if (!is_folder(std::string(text))) fail("there is no folder {}", text);
  return std::string(text);
}

sigset_t ending_signals() {
  sigset_t endings;
  sigemptyset(&endings);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&endings, number);
  return endings;
}

}  // namespace

void add_text_options(Command& command, heap::TextOptions& options) {
  command.option("--top", "N", options.top, "Call sites in each list");
  command.option("--depth", "N", options.depth, "Callers under each call site");
  add_blame_options(command, options.blame);
}

void add_blame_options(Command& command, heap::BlameRules& rules) {
  command.option("--wrapper", "FUNCTION", rules.wrappers,
                 "Blame this function's caller; * matches anything, here and below");
  command.option("--own", "FILE", rules.own, "Blame code in this library or source file, although it is installed");
  command.option("--library", "FILE", rules.libraries, "Blame whoever calls into this library or source file");
}

void add_debug_folder_option(Command& command, std::vector<std::string>& folders) {
  command.custom(
      "--debug-dir", "FOLDER", [&](std::string_view text) { folders.push_back(existing_folder(text)); },
      "Also look there for debug files and unstripped copies; may repeat");
}

void add_symbol_options(Command& command, heap::SymbolSearch& search) {
  command.custom(
      "--sysroot", "FOLDER", [&](std::string_view text) { search.sysroot = existing_folder(text); },
      "Name functions from this copy of the measured machine's files");
  add_debug_folder_option(command, search.debug_folders);
}

void add_growth_option(Command& command, std::optional<heap::Period>& period) {
  const auto parse = [&](std::string_view text) {
    const std::size_t comma = text.find(',');
    period = {nanoseconds_of(text.substr(0, comma)),
              comma == std::string_view::npos ? UINT64_MAX : nanoseconds_of(text.substr(comma + 1))};
    if (period->to_ns <= period->from_ns) fail("the second moment must come after the first");
  };
  command.custom("--growth", "FROM[,TO]", parse, "List what grew between these seconds, or from the first to the end");
}

Interruption::Interruption() {
  const sigset_t endings = ending_signals();
  sigprocmask(SIG_BLOCK, &endings, nullptr);
  // A thimble that is suspended at the wrong moment would leave threads of an attached process paused.
  std::signal(SIGTSTP, SIG_IGN);
}

bool Interruption::wait(double seconds) const {
  constexpr double kLongestSeconds = 0.02;
  const sigset_t endings = ending_signals();
  const timespec pause = {0, static_cast<long>(std::clamp(seconds, 0.0, kLongestSeconds) * 1e9)};
  return sigtimedwait(&endings, nullptr, &pause) > 0;
}

}  // namespace thimble::cli
