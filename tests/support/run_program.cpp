#include "support/run_program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.h"
#include "support/temporary_folder.h"

namespace thimble::testing {
namespace {

// Unlike a pipe it never fills, so neither side has to keep reading.
FileDescriptor memory_file(std::string_view content = {}) {
  FileDescriptor file(memfd_create("stream", MFD_CLOEXEC));
  if (file.get() < 0 || pwrite(file.get(), content.data(), content.size(), 0) != std::ssize(content)) {
    fail_with_errno("create", "a file in memory");
  }
  return file;
}

FileDescriptor output_file() {
  FileDescriptor file = memory_file("");
  fcntl(file.get(), F_SETFL, O_APPEND);  // The program's children may write at the same time.
  return file;
}

std::string content_of(const FileDescriptor& file) { return read_file(format("/proc/self/fd/{}", file.get())); }

std::string_view variable_name(std::string_view entry) { return entry.substr(0, entry.find('=')); }

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& change : changes) {
    std::erase_if(entries, [&](const std::string& entry) { return variable_name(entry) == variable_name(change); });
    if (change.find('=') != std::string::npos) entries.push_back(change);
  }
  return entries;
}

std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const ProgramResult& result) {
  return stream << "status " << result.status << "\nstdout: " << result.out << "\nstderr: " << result.err;
}

RunningProgram::RunningProgram(const std::vector<std::string>& command, const RunOptions& options)
    : name_(command.at(0)),
      out_(output_file()),
      err_(output_file()),
      deadline_(std::chrono::steady_clock::now() + options.timeout) {
  const FileDescriptor input = memory_file(options.input);
  const std::vector<std::string> environment = environment_with(options.environment);
  const std::vector<char*> arguments = null_terminated(command);
  const std::vector<char*> variables = null_terminated(environment);
  pid_ = fork();
  if (pid_ < 0) fail_with_errno("start", name_);
  if (pid_ > 0) return;
  dup2(input.get(), STDIN_FILENO);
  dup2(out_.get(), STDOUT_FILENO);
  dup2(err_.get(), STDERR_FILENO);
  if (options.folder.empty() || chdir(options.folder.c_str()) == 0) {
    execvpe(arguments[0], arguments.data(), variables.data());
  }
  _exit(127);
}

RunningProgram::~RunningProgram() {
  if (pid_ < 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string RunningProgram::out_so_far() const { return content_of(out_); }

std::string RunningProgram::err_so_far() const { return content_of(err_); }

ProgramResult RunningProgram::wait() {
  THIMBLE_CHECK(pid_ > 0);
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(pid_, &status, WNOHANG)) != pid_;) {
    if (ended < 0) fail_with_errno("wait for", name_);
    if (std::chrono::steady_clock::now() > deadline_) fail("{} did not end in time; it said: {}", name_, err_so_far());
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  pid_ = -1;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out_so_far(), err_so_far()};
}

}  // namespace thimble::testing
