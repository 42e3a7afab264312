#include "base/helper_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/installation.h"

namespace thimble {
namespace {

std::string find_helper(std::string_view name) { return installed_file(kHelperFolder, format("thimble-{}", name)); }

std::vector<char*> argument_vector(const std::string& path, std::span<const std::string> arguments) {
  std::vector<char*> words{const_cast<char*>(path.c_str())};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  return words;
}

pid_t spawn_with_errors_to(int descriptor, const std::string& path, std::span<const std::string> arguments) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, descriptor, STDERR_FILENO);
  pid_t child = 0;
  const int cause =
      posix_spawn(&child, path.c_str(), &actions, nullptr, argument_vector(path, arguments).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = cause;
  if (cause != 0) fail_with_errno("run", path);
  return child;
}

std::string read_to_end(int descriptor) {
  std::string text;
  for (char chunk[512];;) {
    const ssize_t count = read(descriptor, chunk, sizeof chunk);
    if (count > 0) text.append(chunk, static_cast<std::size_t>(count));
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
  }
}

}  // namespace

void become_helper(std::string_view name, std::span<const std::string> arguments) {
  const std::string path = find_helper(name);
  execv(path.c_str(), argument_vector(path, arguments).data());
  fail_with_errno("run", path);
}

std::optional<std::string> run_helper(std::string_view name, std::span<const std::string> arguments) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_with_errno("make", "a pipe");
  const FileDescriptor reading(ends[0]);
  const pid_t child = spawn_with_errors_to(FileDescriptor(ends[1]).get(), find_helper(name), arguments);
  const std::string output = read_to_end(reading.get());
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return std::nullopt;

  std::string_view message = output;
  constexpr std::string_view kPrefix = "error: ";
  if (message.starts_with(kPrefix)) message.remove_prefix(kPrefix.size());
  if (message.ends_with('\n')) message.remove_suffix(1);
  return message.empty() ? format("thimble-{} was stopped", name) : std::string(message);
}

}  // namespace thimble
