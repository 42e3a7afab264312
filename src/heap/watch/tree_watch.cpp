#include "heap/watch/tree_watch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/pages.h"
#include "base/paths.h"
#include "heap/core/futex.h"
#include "heap/ledger/shares.h"
#include "heap/profile/record_folder.h"

namespace thimble::heap {
namespace {

constexpr std::uint64_t kMillisecondNs = 1'000'000;
constexpr std::uint64_t kShortestTickNs = 2 * kMillisecondNs;
constexpr std::uint64_t kLongestTickNs = 20 * kMillisecondNs;
// The watcher hurries once it has used this much processor time, and this share of the run's time.
constexpr std::uint64_t kFreeEffortNs = 20 * kMillisecondNs;
constexpr std::uint64_t kEffortShares = 50;

std::uint64_t thread_time_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return nanoseconds(time);
}

void add_descendants(pid_t pid, std::set<pid_t>& found) {
  if (!found.insert(pid).second) return;
  for (const pid_t child : children_of(pid)) add_descendants(child, found);
}

// Each process that lives takes two.
void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

TreeWatch::TreeWatch(std::string folder, bool for_any_user, std::optional<Period> growth)
    : folder_(std::move(folder)), growth_(growth) {
  const std::string path = join_path(folder_, kBoardName);
  const FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file.get() < 0 || fchmod(file.get(), for_any_user ? 0666 : 0600) != 0) fail_with_errno("write", path);
  errno = posix_fallocate(file.get(), 0, sizeof(Board));
  void* const pages =
      errno == 0 ? mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0) : MAP_FAILED;
  if (pages == MAP_FAILED) fail_with_errno("write", path);
  board_ = static_cast<Board*>(pages);
  struct stat status{};
  if (stat("/proc/self/ns/pid", &status) == 0) board_->pid_namespace = status.st_ino;
  board_->is_watched = 1;
  start_ns_ = monotonic_ns();
}

TreeWatch::~TreeWatch() {
  stop();
  munmap(board_, sizeof(Board));
  unlink(join_path(folder_, kBoardName).c_str());
}

void TreeWatch::start(std::set<pid_t> strangers) {
  strangers_ = std::move(strangers);
  allow_many_descriptors();
  thread_ = std::thread([this] { run(); });
}

void TreeWatch::stop() {
  is_stopping_ = true;
  change_and_wake(board_->calls);
  if (thread_.joinable()) thread_.join();
  board_->is_watched = 0;
  change_and_wake(board_->replies);
}

void TreeWatch::run() {
  for (std::uint64_t tick_ns = 0;;) {
    const std::uint32_t calls = board_->calls;
    const bool is_last = is_stopping_;
    const bool is_tick = is_last || monotonic_ns() >= tick_ns;
    board_->is_watched = 1;
    admit_arrivals();
    look(is_tick);
    if (is_last) return;
    take_moments();
    const std::uint64_t now = monotonic_ns();
    // Each look takes a core from the command, so they thin out with time and among many processes.
    const std::uint64_t pause_ns = std::clamp((now - start_ns_) / 8, kShortestTickNs, kLongestTickNs);
    if (is_tick) tick_ns = now + pause_ns * std::min<std::uint64_t>(1 + processes_.size() / 8, 25);
    if (tick_ns > now) wait_for_change(board_->calls, calls, static_cast<long>(tick_ns - now));
  }
}

// A process that died before it filled in its place must not hold up the others, so all recent places are tried.
void TreeWatch::admit_arrivals() {
  const std::uint32_t count = board_->arrival_count;
  if (count - admitted_ > Board::kArrivals) admitted_ = count - Board::kArrivals;
  for (std::uint32_t i = admitted_; i != count; ++i) {
    Board::Arrival& arrival = board_->arrivals[i % Board::kArrivals];
    const auto pid = static_cast<pid_t>(arrival.pid.exchange(0));
    if (pid == 0) continue;
    const std::string path = format("{}/{}-{}{}", folder_, pid, arrival.start_ns, kRecordEnding);
    FileDescriptor file(open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    processes_.remove_if([pid](const ProcessWatch& process) { return process.pid() == pid; });
    if (file.get() >= 0) processes_.emplace_back(pid, std::move(file), 0);
  }
  constexpr std::uint32_t kRecent = 256;
  if (count - admitted_ > kRecent) admitted_ = count - kRecent;
}

void TreeWatch::look(bool at_all) {
  std::vector<ProcessWatch*> seen;
  for (auto process = processes_.begin(); process != processes_.end();) {
    if (!at_all && !process->is_asking()) {
      ++process;
      continue;
    }
    const bool hurried = is_hurried();
    const std::uint64_t highest = highest_divided_bytes_;
    if (process->look({hurried, hurried ? highest + highest / kResidentShares : highest / 4})) {
      highest_divided_bytes_ = std::max(highest, process->divided_bytes());
      seen.push_back(&*process++);
    } else {
      process = processes_.erase(process);
    }
  }
  if (!seen.empty()) combine();
  for (ProcessWatch* process : seen) process->answer(combined_peak_bytes_);
  if (!seen.empty()) change_and_wake(board_->replies);
}

// Proportional set sizes add up to the pages that the processes hold between them, but take as long as a division.
void TreeWatch::combine() {
  const bool hurried = is_hurried();
  std::set<pid_t> members;
  std::uint64_t sum = 0;
  for (const ProcessWatch& process : processes_) {
    if (members.insert(process.pid()).second) sum += process.resident_bytes();
  }
  // Some have no record. One that was listed only once may be a child of vfork, whose pages are its parent's.
  if (monotonic_ns() > listed_ns_ + (hurried ? 5 : 1) * kLongestTickNs) {
    std::set<pid_t> found;
    for (const pid_t child : children_of(getpid())) {
      if (!strangers_.contains(child)) add_descendants(child, found);
    }
    for (const pid_t pid : found) {
      if (descendants_.contains(pid) && members.insert(pid).second)
        sum += bytes_of(read_proc_file_if_there(pid, "status"), "VmRSS");
    }
    descendants_ = std::move(found);
    listed_ns_ = monotonic_ns();
  }
  // Copying a shared page raises the proportional sizes and no resident set, so they are read again if time allows.
  const bool has_grown = sum > combined_sum_bytes_ + combined_sum_bytes_ / (hurried ? 16 : kResidentShares);
  if (members.size() < 2 || sum <= combined_peak_bytes_ || (hurried && !has_grown)) return;
  std::uint64_t proportional = 0;
  for (const pid_t pid : members) proportional += bytes_of(read_proc_file_if_there(pid, "smaps_rollup"), "Pss");
  combined_sum_bytes_ = std::max(combined_sum_bytes_, sum);
  combined_peak_bytes_ = std::max(combined_peak_bytes_, proportional);
}

void TreeWatch::take_moments() {
  if (!is_moment_due(growth_, moments_.size(), start_ns_)) return;
  try {
    moments_.push_back(read_moment(folder_));
  } catch (const Error&) {
    growth_.reset();  // The command has removed the folder.
  }
}

bool TreeWatch::is_hurried() const {
  return thread_time_ns() > kFreeEffortNs + (monotonic_ns() - start_ns_) / kEffortShares;
}

}  // namespace thimble::heap
