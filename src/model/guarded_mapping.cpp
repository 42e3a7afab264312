#include "model/guarded_mapping.h"

#include <sched.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <utility>

namespace thimble::model {
namespace {

// The handler may take it: nothing that is done under it can fault, so no thread is interrupted while it holds it.
class SpinLock {
 public:
  void lock() {
    while (is_taken_.test_and_set(std::memory_order_acquire)) sched_yield();
  }
  void unlock() { is_taken_.clear(std::memory_order_release); }

 private:
  std::atomic_flag is_taken_;
};

constinit SpinLock list_lock;
constinit GuardedMapping* first_mapping = nullptr;
constinit struct sigaction earlier_action{};

}  // namespace

class GuardedMapping::Handler {
 public:
  Handler() {
    struct sigaction action{};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &earlier_action);
  }
  Handler(const Handler&) = delete;
  Handler& operator=(const Handler&) = delete;

  // The library can be unloaded.
  ~Handler() {
    struct sigaction present{};
    if (sigaction(SIGBUS, nullptr, &present) == 0 && present.sa_sigaction == handle)
      sigaction(SIGBUS, &earlier_action, nullptr);
  }

 private:
  static bool blank_mapping_at(std::uintptr_t address) {
    const std::lock_guard lock(list_lock);
    for (const GuardedMapping* each = first_mapping; each != nullptr; each = each->next_) {
      const Pages& pages = each->pages_;
      if (address - reinterpret_cast<std::uintptr_t>(pages.data()) >= pages.size()) continue;
      *each->has_failed_ = true;
      return mmap(pages.data(), pages.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    }
    return false;
  }

  static void handle(int signal, siginfo_t* cause, void* context) {
    const int earlier_errno = errno;
    const bool is_ours =
        cause->si_code == BUS_ADRERR && blank_mapping_at(reinterpret_cast<std::uintptr_t>(cause->si_addr));
    errno = earlier_errno;
    if (is_ours) return;
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
      sigaction(signal, &earlier_action, nullptr);
      raise(signal);
    } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
      earlier_action.sa_sigaction(signal, cause, context);
    } else {
      earlier_action.sa_handler(signal);
    }
  }
};

GuardedMapping::GuardedMapping(Pages pages, std::shared_ptr<std::atomic<bool>> has_failed)
    : pages_(std::move(pages)), has_failed_(std::move(has_failed)) {
  static const Handler handler;
  const std::lock_guard lock(list_lock);
  next_ = std::exchange(first_mapping, this);
}

GuardedMapping::~GuardedMapping() {
  const std::lock_guard lock(list_lock);
  GuardedMapping** link = &first_mapping;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

}  // namespace thimble::model
