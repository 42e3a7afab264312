#include "heap/run/run_measured.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "heap/probe/settings.h"
#include "heap/proc/proc_files.h"
#include "heap/profile/combined_peaks.h"
#include "heap/profile/record_folder.h"
#include "heap/run/children.h"
#include "heap/watch/tree_watch.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

// For processes that outlive the command. Most that are going to end by themselves do so within this.
constexpr std::uint64_t kGraceNs = 3'000'000'000;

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

void set_environment(const RunSettings& settings, const std::string& probe, const std::string& folder) {
  const char* const others = std::getenv("LD_PRELOAD");
  setenv("LD_PRELOAD", (others != nullptr && *others != '\0' ? probe + ":" + others : probe).c_str(), 1);
  setenv(kSettingsVariable, format("{:d},{},{}", settings.stacks, settings.overhead_bytes, folder).c_str(), 1);
}

pid_t start(const RunSettings& settings, const std::string& probe, const std::string& folder,
            const Children& children) {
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
    children.restore_signals();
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

struct Outcome {
  pid_t command = 0;
  int status = 0;
  bool all_ended = true;
  std::uint64_t peak_rss_bytes = 0;
  std::vector<Moment> moments;
};

Outcome run_and_watch(const RunSettings& settings, const std::string& probe, const std::string& folder,
                      FunctionRef<void(const std::string&)> tell) {
  Children children;
  TreeWatch watch(folder, settings.record_folder.empty(), settings.growth);
  Outcome outcome = {start(settings, probe, folder, children)};
  watch.start(children.strangers());
  outcome.status = children.wait_for(outcome.command);
  // A command that a signal ended was meant to stop now.
  const std::uint64_t grace_ns = WIFSIGNALED(outcome.status) ? kGraceNs / 10 : kGraceNs;
  outcome.all_ended = children.wait_for_the_rest(settings.follow ? 0 : grace_ns);
  if (!outcome.all_ended && settings.follow) {
    tell(format("{} has ended. Following the processes that it left; press Ctrl-C to stop.", settings.command[0]));
    outcome.all_ended = children.wait_for_the_rest(std::nullopt);
  }
  watch.stop();
  outcome.peak_rss_bytes = children.peak_rss_bytes();
  outcome.moments = watch.moments();
  return outcome;
}

void note_missing_processes(Profile& profile, const std::string& program, const Outcome& outcome) {
  const auto& processes = profile.processes;
  const auto is_command = [&](const Process& process) {
    return process.pid == static_cast<std::uint32_t>(outcome.command);
  };
  if (std::none_of(processes.begin(), processes.end(), is_command)) {
    profile.add_unmeasured(format("{} itself: {}.", program, why_unmeasured(program)));
  }
  if (outcome.all_ended) return;
  profile.is_cut_short = true;
  std::map<pid_t, std::string> running;
  for (const Process& process : processes) {
    const auto pid = static_cast<pid_t>(process.pid);
    if (const char state = state_of(pid, pid); state != '\0' && state != 'Z')
      running[pid] = process.command.empty() ? "" : process.command[0];
  }
  constexpr char kAdvice[] = "`mem run --follow` waits for it.";
  for (const auto& [pid, name] : running) {
    profile.add_unmeasured(format("The rest of process {} ({}), which is still running. {}", pid, name, kAdvice));
  }
  if (running.empty())
    profile.add_unmeasured(format("A process that {} started, which is still running. {}", program, kAdvice));
}

// The kernel's figure also covers a process that was killed between two looks, or that has no record.
void add_waited_peak(Profile& profile, std::uint64_t peak_rss_bytes) {
  profile.peak_rss_bytes = peak_rss_bytes;
  if (profile.processes.size() == 1 && profile.unmeasured.empty()) {
    std::uint64_t& own = profile.processes[0].totals.peak_rss_bytes;
    own = std::max(own, peak_rss_bytes);
  }
  combine_peaks(profile);
}

}  // namespace

Profile run_measured(const RunSettings& settings, FunctionRef<void(const std::string&)> tell) {
  // Children that change user, as servers do, must be able to write their records. Only they know the inner name.
  const ScratchFolder outer(temporary_files_folder());
  const ScratchFolder inner(outer.path());
  chmod(outer.path().c_str(), 0711);
  chmod(inner.path().c_str(), 01733);
  const std::string folder =
      settings.record_folder.empty() ? inner.path() : prepare_kept_folder(settings.record_folder);
  const std::string probe = preloadable_path(absolute(settings.probe_path), outer.path());

  const Outcome outcome = run_and_watch(settings, probe, folder, tell);
  const int status = outcome.status;
  SymbolFiles files(settings.symbols);
  Profile profile = read_record_folder(folder, files);
  profile.subject = Process{.command = settings.command}.command_line();
  if (WIFSIGNALED(status)) {
    profile.signal = WTERMSIG(status);
  } else {
    profile.exit_status = WEXITSTATUS(status);
  }
  note_missing_processes(profile, settings.command[0], outcome);
  add_waited_peak(profile, outcome.peak_rss_bytes);
  if (settings.growth && !profile.processes.empty()) set_growth(profile, outcome.moments);
  return profile;
}

}  // namespace thimble::heap
