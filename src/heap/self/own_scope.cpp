#include "heap/self/own_scope.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <new>
#include <thread>

#include "base/error.h"
#include "base/pages.h"
#include "heap/core/route.h"
#include "heap/library/resident_set.h"
#include "heap/self/own_slots.h"

namespace thimble::heap {
namespace {

struct Session {
  std::mutex changing;  // Held to open or close a scope.
  std::atomic<bool> is_counting;
  std::atomic<int> threads_in_hooks;
  std::atomic<std::uint32_t> newest_serial;
  std::atomic<std::uint64_t> lost_events;
  SpinLock scopes_lock;
  OwnScope::Counts* scopes;
  LiveMemory live;
};

constinit Session session{};

template <class Change>
void change_scopes(Change change) {
  const Locked locked(session.scopes_lock);
  if (!locked) {
    ++session.lost_events;
    return;
  }
  for (OwnScope::Counts* scope = session.scopes; scope != nullptr; scope = scope->next) change(*scope);
}

class HeldScopes {
 public:
  HeldScopes() {
    while (!session.scopes_lock.lock()) std::this_thread::yield();
  }
  HeldScopes(const HeldScopes&) = delete;
  HeldScopes& operator=(const HeldScopes&) = delete;
  ~HeldScopes() { session.scopes_lock.unlock(); }
};

// Another thread may have been halfway through a change, so the child leaves the tables behind.
void start_afresh_in_child() {
  new (&session) Session{};
  forget_own_slots();
}

void start() {
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, start_afresh_in_child);
  session.live.page_bytes = page_bytes();
  session.newest_serial = 0;
  hook_own_slots();
  session.is_counting = true;
}

void stop() {
  session.is_counting = false;
  restore_own_slots();
  while (session.threads_in_hooks != 0) std::this_thread::yield();
  session.live.blocks.clear(session.live.pages);
  session.live.mappings.clear(session.live.pages);
}

}  // namespace

OwnScope::OwnScope() {
  const Uncounted ours;
  const std::lock_guard changing(session.changing);
  if (session.scopes == nullptr) start();
  constexpr std::uint32_t kMostSerial = (1U << kSiteBits) - 1;
  if (session.newest_serial == kMostSerial) fail("at most {} measurements can begin inside another", kMostSerial - 1);
  gaps_before_ = own_slot_gaps().size();
  lost_before_ = session.lost_events;
  const HeldScopes held;
  counts_ = {.serial = ++session.newest_serial, .next = session.scopes};
  session.scopes = &counts_;
}

OwnScope::~OwnScope() {
  const Uncounted ours;
  const std::lock_guard changing(session.changing);
  {
    const HeldScopes held;
    Counts** link = &session.scopes;
    while (*link != nullptr && *link != &counts_) link = &(*link)->next;
    if (*link == nullptr) return;  // It is the parent's.
    *link = counts_.next;
  }
  if (session.scopes == nullptr) stop();
}

OwnUsage OwnScope::usage() const {
  const Uncounted ours;
  OwnUsage usage{.peak_rss_bytes = own_resident_set().peak_bytes, .not_seen = own_slot_gaps(gaps_before_)};
  if (session.lost_events > lost_before_) usage.not_seen.emplace_back("Some calls, which could not be recorded.");
  const HeldScopes held;
  usage.heap = counts_.heap;
  usage.mapped = counts_.mapped;
  return usage;
}

LiveMemory* route::enter() {
  if (!session.is_counting || Uncounted::is_set) return nullptr;
  ++session.threads_in_hooks;
  if (!session.is_counting) {
    --session.threads_in_hooks;
    return nullptr;
  }
  Uncounted::is_set = true;
  return &session.live;
}

void route::leave() {
  Uncounted::is_set = false;
  --session.threads_in_hooks;
}

std::uint32_t route::site_of(const void* /*return_address*/) { return session.newest_serial; }
std::uint32_t route::mapping_site_of(const void* /*return_address*/) { return session.newest_serial; }

void route::count_allocation(std::uint64_t bytes, std::uint32_t site) {
  change_scopes([=](OwnScope::Counts& scope) {
    if (site >= scope.serial) scope.heap.rise(bytes);
  });
}

void route::count_free(std::uint64_t bytes, std::uint32_t site) {
  change_scopes([=](OwnScope::Counts& scope) {
    if (site >= scope.serial) scope.heap.fall(bytes);
  });
}

void route::count(Event event, std::uint64_t bytes, std::uint32_t site) {
  if (event == Event::kMap || event == Event::kUnmap) {
    change_scopes([=](OwnScope::Counts& scope) {
      if (site >= scope.serial) event == Event::kMap ? scope.mapped.rise(bytes) : scope.mapped.fall(bytes);
    });
  }
  if (event == Event::kLost) ++session.lost_events;
}

}  // namespace thimble::heap
