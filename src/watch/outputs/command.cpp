// The outputs that stay on this machine: standard output, and a command.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "watch/outputs/sinks.h"

namespace thimble::watch {
namespace {

class Printer final : public Sink {
 public:
  explicit Printer(int descriptor) : descriptor_(descriptor) {}

  void send(const Event& event, bool is_stale, double /*seconds*/) override {
    const std::string line = to_json(event, is_stale) + '\n';
    for (std::string_view rest = line; !rest.empty();) {
      const ssize_t count = write(descriptor_, rest.data(), rest.size());
      if (count < 0 && errno != EINTR) throw Rejection(format("cannot write: {}", std::strerror(errno)));
      rest.remove_prefix(std::max<ssize_t>(count, 0));
    }
  }

 private:
  const int descriptor_;
};

// What is put in is not looked at again, so a plate or a name stays text.
std::string filled_in(std::string_view argument, const Event& event) {
  const Verdict verdict = event.verdict.value_or(Verdict());
  const std::pair<std::string_view, std::string> values[] = {{"event", std::string(event.name())},
                                                             {"camera", event.camera},
                                                             {"time", utc_text(event.unix_seconds)},
                                                             {"text", event.text.value_or("")},
                                                             {"entry", verdict.entry},
                                                             {"name", verdict.name},
                                                             {"label", event.label},
                                                             {"zone", event.zone},
                                                             {"line", event.line},
                                                             {"side", event.side},
                                                             {"id", event.id}};
  std::string result;
  for (std::size_t open = 0; (open = argument.find('{')) != std::string_view::npos;) {
    const std::size_t close = argument.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", open + 1);
    const bool is_placeholder = close != std::string_view::npos && close > open + 1 && argument[close] == '}';
    result += argument.substr(0, is_placeholder ? open : open + 1);
    if (is_placeholder) {
      const std::string_view word = argument.substr(open + 1, close - open - 1);
      const auto* found = std::ranges::find_if(values, [&](const auto& each) { return each.first == word; });
      if (found == std::end(values))
        fail("there is no {{{}}}; an event has event, camera, time, text, entry, name, label, zone, line, side and id",
             word);
      result += found->second;
    }
    argument.remove_prefix(is_placeholder ? close + 1 : open + 1);
  }
  return result += argument;
}

// In a group of its own, so that all that it starts can be ended with it. Its output goes to the log.
pid_t start(std::vector<std::string>& words, int input) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot run {}: {}", words[0], std::strerror(error));
  return child;
}

class Command final : public Sink {
 public:
  explicit Command(CommandConfig config) : config_(std::move(config)) {}

  void send(const Event& event, bool is_stale, double seconds) override {
    std::vector<std::string> words = config_.arguments;
    for (std::size_t index = 1; index < words.size(); ++index) {
      if (!config_.is_secret[index]) words[index] = filled_in(words[index], event);
    }
    const std::string line = to_json(event, is_stale) + '\n';
    const InputFile input(std::as_bytes(std::span(line)), "the event");
    lseek(input.descriptor(), 0, SEEK_SET);
    const pid_t child = start(words, input.descriptor());

    int status = 0;
    for (const Clock::time_point deadline = after_seconds(seconds); waitpid(child, &status, WNOHANG) == 0;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      if (Clock::now() < deadline) continue;
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
      // It may have done its work, so it is not run again.
      throw Rejection(format("{} did not end within {} s, and was killed", words[0], seconds));
    }
    if (WIFSIGNALED(status)) fail("{} was ended by signal {}", words[0], WTERMSIG(status));
    if (WEXITSTATUS(status) != 0) fail("{} ended with status {}", words[0], WEXITSTATUS(status));
  }

 private:
  const CommandConfig config_;
};

}  // namespace

std::unique_ptr<Sink> make_printer(int descriptor) { return std::make_unique<Printer>(descriptor); }

std::unique_ptr<Sink> make_command(const CommandConfig& config) { return std::make_unique<Command>(config); }

void check_placeholders(std::string_view argument) { filled_in(argument, {}); }

}  // namespace thimble::watch
