#include "cli/args/signals.h"

#include <unistd.h>

#include <csignal>
#include <initializer_list>
#include <string_view>

#include "base/file.h"

namespace thimble::cli {
namespace {

std::atomic<bool> is_stopping = false;
std::atomic<int> stopping_signal = 0;

void set_handler(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

void handle_unless_ignored(int signal, void (*handler)(int)) {
  struct sigaction before{};
  if (sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN) set_handler(signal, handler);
}

void end_by(int signal) {
  set_handler(signal, SIG_DFL);
  raise(signal);
}

void end_at_once(int signal) {
  AtomicFile::remove_unfinished();
  constexpr std::string_view kMessage = "error: interrupted\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  end_by(signal);
}

// A second hang-up is no sign of impatience: a closing terminal and its shell each send one.
void ask_to_stop(int signal) {
  if (stopping_signal.exchange(signal) == signal && signal != SIGHUP) end_at_once(signal);
  is_stopping = true;
}

}  // namespace

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) handle_unless_ignored(signal, end_at_once);
  for (const int signal : {SIGPIPE, SIGXFSZ}) handle_unless_ignored(signal, [](int) {});
}

const std::atomic<bool>& defer_interruptions() {
  for (const int signal : {SIGINT, SIGTERM}) set_handler(signal, ask_to_stop);
  handle_unless_ignored(SIGHUP, ask_to_stop);
  return is_stopping;
}

int interrupted_status() { return 128 + stopping_signal; }

void end_if_interrupted(int status) {
  if (is_stopping && status == interrupted_status()) end_by(stopping_signal);
}

}  // namespace thimble::cli
