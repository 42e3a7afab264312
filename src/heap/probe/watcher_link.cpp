#include "heap/probe/watcher_link.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "heap/core/futex.h"
#include "heap/probe/settings.h"

namespace thimble::heap {
namespace {

constexpr std::uint64_t kLeastReleaseBytes = 64 << 10;
// In naps, so that a process that is stopped and continued does not give up.
constexpr int kMostNaps = 40;
constexpr long kNapNs = 50'000'000;

Board* board = nullptr;  // A forked child keeps it.

Board* map_board(const Settings& settings) {
  const long folder = system_call(SYS_openat, AT_FDCWD, word(settings.folder), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return nullptr;
  const long file = system_call(SYS_openat, folder, word(kBoardName), O_RDWR | O_CLOEXEC);
  system_call(SYS_close, folder);
  if (file < 0) return nullptr;
  void* const pages = map_pages(sizeof(Board), MAP_SHARED, static_cast<int>(file));
  system_call(SYS_close, file);
  if (pages != nullptr) advise_pages(pages, sizeof(Board), MADV_RANDOM);
  return static_cast<Board*>(pages);
}

bool shares_ids_with_the_watcher() {
  struct stat status{};
  const long result = system_call(SYS_newfstatat, AT_FDCWD, word("/proc/self/ns/pid"), word(&status), 0);
  return result != 0 || status.st_ino == board->pid_namespace;
}

struct Residence {
  std::uint64_t peak_bytes;
  std::uint64_t faults;
};

Residence residence() {
  rusage usage{};
  system_call(SYS_getrusage, RUSAGE_SELF, word(&usage));
  return {static_cast<std::uint64_t>(usage.ru_maxrss) << 10,
          static_cast<std::uint64_t>(usage.ru_minflt + usage.ru_majflt)};
}

}  // namespace

void WatcherLink::start(const Settings& settings, record::Header& header, std::size_t page_bytes, bool may_ask) {
  if (board == nullptr) board = map_board(settings);
  if (board == nullptr || !shares_ids_with_the_watcher()) return;
  Board::Arrival& arrival = board->arrivals[board->arrival_count++ % Board::kArrivals];
  arrival.start_ns = header.start_ns;
  arrival.pid = header.pid;
  if (!may_ask) return;
  header_ = &header;
  page_bytes_ = page_bytes;
  inherited_peak_bytes_ = residence().peak_bytes;
}

// While the peak keeps rising, small releases lose nothing that a later look will not see. So it takes a share of the
// peak, released with no rise in between, to stop the process.
void WatcherLink::before_release(std::uint64_t bytes) {
  if (header_ == nullptr || board->is_watched == 0) return;
  if (unchecked_bytes_.fetch_add(bytes) + bytes < kLeastReleaseBytes) return;
  const Residence now = residence();
  const std::uint64_t known_bytes = std::atomic_ref(header_->watch.ask_above_bytes).load();
  // The kernel's peak starts at that of the program before exec. Below that, only page faults tell of growth.
  const bool has_own_peak = now.peak_bytes > inherited_peak_bytes_;
  const bool is_news = has_own_peak ? now.peak_bytes > known_bytes
                                    : (now.faults - faults_when_asked_) * page_bytes_ > known_bytes / kResidentShares;
  if (checked_peak_bytes_.exchange(now.peak_bytes) != now.peak_bytes) released_bytes_ = 0;
  released_bytes_ += unchecked_bytes_.exchange(0);
  if (!is_news || released_bytes_ < (has_own_peak ? now.peak_bytes : known_bytes) / kResidentShares) return;
  faults_when_asked_ = now.faults;
  released_bytes_ = 0;
  ask();
}

void WatcherLink::ask() {
  if (header_ == nullptr || board->is_watched == 0) return;
  const std::uint32_t ticket = ++std::atomic_ref(header_->asked);
  change_and_wake(board->calls);
  for (int naps = 0; naps < kMostNaps; ++naps) {
    const std::uint32_t replies = board->replies;
    const std::uint32_t answered = std::atomic_ref(header_->watch.answered).load();
    if (static_cast<std::int32_t>(answered - ticket) >= 0 || board->is_watched == 0) return;
    wait_for_change(board->replies, replies, kNapNs);
  }
  // Either the watcher is gone, or it could not open this record. If it lives, it sets the word again.
  board->is_watched = 0;
  std::atomic_ref(header_->watch.ask_above_bytes).store(UINT64_MAX);
}

}  // namespace thimble::heap
