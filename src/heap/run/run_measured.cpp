#include "heap/run/run_measured.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "heap/probe/settings.h"
#include "heap/profile/record_folder.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

std::string absolute(const std::string& path) {
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) == nullptr) fail_with_errno("open", path);
  return resolved;
}

class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& parent) : path_(absolute(parent) + "/thimble-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail_with_errno("make a folder in", parent);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    try {
      for (const std::string& name : names_in_folder(path_)) unlink((path_ + "/" + name).c_str());
      rmdir(path_.c_str());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the command has removed it already.
    }
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

std::string temporary_files_folder() {
  const char* const chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && access(chosen, W_OK) == 0) return chosen;
  return access("/tmp", W_OK) == 0 ? "/tmp" : "/dev/shm";
}

std::string prepare_kept_folder(const std::string& path) {
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) fail_with_errno("make the folder", path);
  for (const std::string& name : names_in_folder(path)) {
    if (name.ends_with(kRecordEnding)) fail("{} holds the records of another run; choose an empty folder", path);
  }
  if (access(path.c_str(), W_OK) != 0) fail_with_errno("write to", path);
  return absolute(path);
}

// LD_PRELOAD has no way to quote a space or a colon.
std::string preloadable_path(const std::string& probe, const std::string& scratch) {
  if (probe.find_first_of(" :") == std::string::npos) return probe;
  std::string link = scratch + probe.substr(probe.rfind('/'));
  if (link.find_first_of(" :") != std::string::npos) {
    fail("cannot preload {}: its path has a space or colon, and so has TMPDIR", probe);
  }
  if (symlink(probe.c_str(), link.c_str()) != 0) fail_with_errno("write", link);
  return link;
}

// While it exists, signals wait for wait_and_forward() instead of ending thimble.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH}) {
      sigaddset(&held_, number);
    }
    sigprocmask(SIG_BLOCK, &held_, &old_mask_);
    old_child_action_ = std::signal(SIGCHLD, SIG_DFL);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    // A Ctrl-C that ended the command must not cost the report too.
    for (const timespec no_wait{}; sigtimedwait(&held_, nullptr, &no_wait) > 0;) {
    }
    restore();
  }

  void restore() const {
    std::signal(SIGCHLD, old_child_action_);
    sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
  }

  // Returns the child's wait status.
  int wait_and_forward(pid_t child) const {
    for (int status = 0;;) {
      if (waitpid(child, &status, WNOHANG) == child) return status;
      siginfo_t received{};
      if (sigwaitinfo(&held_, &received) < 0 || received.si_signo == SIGCHLD) continue;
      // The terminal signals the whole process group, except for a hang-up, which goes to the session's leader.
      const bool from_terminal = received.si_code == SI_KERNEL && received.si_signo != SIGALRM;
      const bool only_to_us = !from_terminal || (received.si_signo == SIGHUP && getsid(0) == getpid());
      if (only_to_us && received.si_pid != child) kill(child, received.si_signo);
    }
  }

 private:
  sigset_t held_{};
  sigset_t old_mask_{};
  void (*old_child_action_)(int);
};

void set_environment(const RunSettings& settings, const std::string& probe, const std::string& folder) {
  const char* const others = std::getenv("LD_PRELOAD");
  setenv("LD_PRELOAD", (others != nullptr && *others != '\0' ? probe + ":" + others : probe).c_str(), 1);
  setenv(kSettingsVariable, format("{:d},{},{}", settings.stacks, settings.overhead_bytes, folder).c_str(), 1);
}

pid_t start(const RunSettings& settings, const std::string& probe, const std::string& folder,
            const HeldSignals& signals) {
  std::vector<char*> words;
  words.reserve(settings.command.size() + 1);
  for (const std::string& word : settings.command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_with_errno("run", settings.command[0]);
  const FileDescriptor failure(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    set_environment(settings, probe, folder);
    signals.restore();
    execvp(words[0], words.data());
    const int error = errno;
    _exit(write(ends[1], &error, sizeof error) > 0 ? 127 : 126);
  }
  close(ends[1]);
  if (child < 0) fail_with_errno("run", settings.command[0]);
  int error = 0;
  if (read(failure.get(), &error, sizeof error) != sizeof error) return child;
  waitpid(child, nullptr, 0);
  throw LaunchError(format("cannot run {}: {}", settings.command[0], std::strerror(error)),
                    error == ENOENT ? 127 : 126);
}

bool is_running(std::uint32_t pid) {
  try {
    const std::string status = read_text_file(format("/proc/{}/stat", pid), 4096);
    return status.compare(status.rfind(')'), 3, ") Z") != 0;
  } catch (const Error&) {
    return false;
  }
}

void note_missing_processes(Profile& profile, const std::string& program, pid_t child) {
  const auto& processes = profile.processes;
  const auto is_child = [child](const Process& process) { return process.pid == static_cast<std::uint32_t>(child); };
  if (std::none_of(processes.begin(), processes.end(), is_child)) {
    profile.not_seen.insert(profile.not_seen.begin(), format("{} itself: {}.", program, why_unmeasured(program)));
  }
  for (const Process& process : processes) {
    if (!is_running(process.pid)) continue;
    profile.not_seen.insert(profile.not_seen.begin(),
                            format("The rest of process {} ({}), which is still running.", process.pid,
                                   process.command.empty() ? "" : process.command[0]));
  }
}

}  // namespace

Profile run_measured(const RunSettings& settings) {
  // Children that change user, as servers do, must be able to write their records. Only they know the inner name.
  const ScratchFolder outer(temporary_files_folder());
  const ScratchFolder inner(outer.path());
  chmod(outer.path().c_str(), 0711);
  chmod(inner.path().c_str(), 01733);
  const std::string folder =
      settings.record_folder.empty() ? inner.path() : prepare_kept_folder(settings.record_folder);
  const std::string probe = preloadable_path(absolute(settings.probe_path), outer.path());

  pid_t child = 0;
  int status = 0;
  {
    const HeldSignals signals;
    child = start(settings, probe, folder, signals);
    status = signals.wait_and_forward(child);
  }

  Profile profile = read_record_folder(folder);
  profile.subject = Process{.command = settings.command}.command_line();
  if (WIFSIGNALED(status)) {
    profile.signal = WTERMSIG(status);
  } else {
    profile.exit_status = WEXITSTATUS(status);
  }
  note_missing_processes(profile, settings.command[0], child);
  return profile;
}

}  // namespace thimble::heap
