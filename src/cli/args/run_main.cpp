// A program's output and its exit status.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>

#include "base/error.h"
#include "cli/args/command_line.h"
#include "cli/args/signals.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {  // The parent left its pipe non-blocking.
      pollfd writable{descriptor, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

// Like ClosedPipe, this ends the whole command.
struct OutputFailed {
  int cause;
};

[[noreturn]] void fail_on_output() {
  if (errno == EPIPE) throw ClosedPipe();
  throw OutputFailed{errno};
}

void print_message(std::string_view prefix, std::string_view message) {
  if (message.ends_with('\n')) message.remove_suffix(1);
  write_all(STDERR_FILENO, format("{}{}\n", prefix, report::printable_lines(message)));
}

// A message's own further lines are indented. Any other line break came with a name, and must not forge a line of a
// log.
std::string without_stray_breaks(std::string_view message) {
  if (message.ends_with('\n')) message.remove_suffix(1);
  std::string text;
  for (; !message.empty(); message.remove_prefix(1)) {
    text += message[0] == '\n' && !message.starts_with("\n  ") ? "\\x0a" : message.substr(0, 1);
  }
  return text;
}

}  // namespace

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) fail_on_output();
}

void print_error(std::string_view message) { print_message("error: ", without_stray_breaks(message)); }

void print_warning(std::string_view message) { print_message("warning: ", without_stray_breaks(message)); }

void print_note(std::string_view message) { print_message("", message); }

int run_main(int argc, char** argv, std::string name, std::string summary, FunctionRef<void(Command&)> define) {
  handle_signals();
  try {
    Command program(std::move(name), std::move(summary));
    define(program);
    const int status = program.run(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    if (std::fflush(stdout) != 0) fail_on_output();
    end_if_interrupted(status);
    return status;
  } catch (const ClosedPipe&) {
    return 128 + SIGPIPE;
  } catch (const OutputFailed& failure) {
    print_error(format("cannot write to standard output: {}", std::strerror(failure.cause)));
  } catch (const UsageError& error) {
    print_message("error: ", error.what());
    return kUsage;
  } catch (const BudgetError& error) {
    print_error(error.what());
    return kOverBudget;
  } catch (const std::bad_alloc&) {
    write_all(STDERR_FILENO, "error: out of memory\n");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kFailure;
}

}  // namespace thimble::cli
