// The agent's side of attaching and detaching. Whichever thread first notices a change carries it out, once the others
// have left their hooks.
#include <fcntl.h>
#include <linux/futex.h>

#include <atomic>
#include <cerrno>

#include "heap/agent/image.h"
#include "heap/agent/unwinder.h"
#include "heap/core/route.h"
#include "heap/core/site_tree.h"
#include "heap/core/tally.h"

namespace thimble::heap {
namespace {

using agent::control;

// Zeroed in a child, which so finds no lock held and no record to write to.
struct State {
  static constexpr std::uint32_t kSwitching = 1U << 31;

  std::atomic<std::uint32_t> users;
  std::uint32_t session;
  std::atomic<bool> given_up;
  long pid_if_not_wiped;  // Before Linux 4.14 a child has to notice by itself.
  char* file;             // From the owner's mutex on. Null if the session is not recorded.
  std::size_t file_bytes;
  LiveMemory live;
  SiteTree sites;
  agent::RuleCache* rules;  // Null for stacks of one frame.

  record::Header& header() const {
    return *reinterpret_cast<record::Header*>(file + agent::kRecordOffset - agent::kOwnerOffset);
  }

  // The kernel clears the holder's id in a robust mutex when it dies.
  bool owner_lives() const {
    return (__atomic_load_n(reinterpret_cast<const std::uint32_t*>(file), __ATOMIC_RELAXED) & FUTEX_TID_MASK) != 0;
  }
};
static_assert(sizeof(State) <= agent::kStateBytes && offsetof(State, session) == 4);

State& state() {
  return *reinterpret_cast<State*>(reinterpret_cast<std::uintptr_t>(&thimble_image) + agent::kStateOffset);
}

struct KernelClock {
  static std::uint64_t now_ns() {
    timespec time{};
    system_call(SYS_clock_gettime, CLOCK_MONOTONIC, word(&time));
    return nanoseconds(time);
  }
};

std::uint32_t wanted_session() {
  return __atomic_load_n(&control().active, __ATOMIC_ACQUIRE) != 0 ? control().request.session : 0;
}

void report_failure(long error) {
  const std::uint32_t session = wanted_session();
  if (session == 0 || control().failed_session == session) return;
  control().error = error;
  __atomic_store_n(&control().failed_session, session, __ATOMIC_RELEASE);
}

void end_session(State& self) {
  if (self.file == nullptr) return;
  if (!self.owner_lives() && self.session == wanted_session()) {
    __atomic_store_n(&control().active, 0, __ATOMIC_RELEASE);
    system_call(SYS_unlinkat, AT_FDCWD, word(control().request.path), 0);
  }
  self.live.blocks.clear(self.live.pages);
  self.live.mappings.clear(self.live.pages);
  self.sites.clear();
  if (self.rules != nullptr) unmap_pages(self.rules, sizeof *self.rules);
  self.rules = nullptr;
  unmap_pages(self.file, self.file_bytes);
  self.file = nullptr;
}

// Returns 0 or a negated error number.
long begin_session(State& self, std::uint32_t session) {
  const long pid = system_call(SYS_getpid);
  if (pid != control().request.pid) return -ESRCH;
  if (advise_pages(&self, agent::kStateBytes, MADV_WIPEONFORK) != 0) self.pid_if_not_wiped = pid;
  const long file = system_call(SYS_openat, AT_FDCWD, word(control().request.path), O_RDWR | O_CLOEXEC);
  if (file < 0) return file;
  const long bytes = system_call(SYS_lseek, file, 0, SEEK_END) - static_cast<long>(agent::kOwnerOffset);
  // The path was this session's only if the session still stands.
  const long mapped = wanted_session() != session ? -EAGAIN
                                                  : system_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                                                                file, agent::kOwnerOffset);
  system_call(SYS_close, file);
  if (mapped < 0) return mapped;
  self.file = reinterpret_cast<char*>(mapped);
  self.file_bytes = bytes;
  advise_pages(self.file, bytes, MADV_DONTFORK);
  advise_pages(self.file, bytes, MADV_DONTDUMP);
  self.live.page_bytes = control().page_bytes;
  self.live.pages.wiped_on_fork = true;
  self.live.pages.peak_bytes = &self.header().table_peak_bytes;
  self.header().mapping_table = reinterpret_cast<std::uintptr_t>(&self.live.mappings);
  mark_as_ours(&self, agent::kStateBytes);
  if (control().request.find_object != 0) {
    self.rules = static_cast<agent::RuleCache*>(self.live.pages.reserve(sizeof *self.rules));
  }
  return 0;
}

bool is_current(const State& self) {
  return self.session == wanted_session() && (self.file == nullptr || self.owner_lives());
}

// If a thread never leaves its hook, the agent stays out of the way for good.
template <class Condition>
bool wait_until(State& self, Condition condition) {
  for (Patience patience; !condition(self.users.load());) {
    if (!self.given_up && patience.wait()) continue;
    self.given_up = true;
    return false;
  }
  return true;
}

[[gnu::noinline]] void switch_sessions(State& self) {
  if ((self.users.fetch_or(State::kSwitching) & State::kSwitching) != 0) {
    wait_until(self, [](std::uint32_t users) { return (users & State::kSwitching) == 0; });
    return;
  }
  if (wait_until(self, [](std::uint32_t users) { return users == State::kSwitching; }) && !is_current(self)) {
    end_session(self);
    self.session = wanted_session();
    const long error = self.session != 0 ? begin_session(self, self.session) : 0;
    if (error != 0 && self.session == wanted_session()) report_failure(error);
  }
  self.users.fetch_and(~State::kSwitching);
}

// thimble finds the modules afterwards, from its own list.
[[gnu::noinline]] std::uint32_t add_site(State& self, const CallStack& stack) {
  std::uint32_t modules[CallStack::kCapacity];
  for (std::size_t i = 0; i < stack.depth; ++i) {
    modules[i] = stack.addresses[i] == record::kMappingAddress ? record::kMappingModule : record::kNoModule;
  }
  return self.sites.add(self.header(), stack, modules, self.live.page_bytes);
}

[[gnu::noinline]] std::uint32_t site_of_stack(const void* return_address, bool is_mapping) {
  State& self = state();
  CallStack stack;
  if (self.rules != nullptr) {
    agent::capture_stack(return_address, *self.rules, stack);
  } else {
    stack.push(reinterpret_cast<std::uintptr_t>(return_address));
  }
  if (is_mapping) stack.push(record::kMappingAddress);
  const std::uint32_t site = self.sites.find(stack);
  return site != SiteTree::kUnknown ? site : add_site(self, stack);
}

}  // namespace

void* route::next(Function function) { return reinterpret_cast<void*>(control().next[static_cast<int>(function)]); }

LiveMemory* route::enter() {
  State& self = state();
  // Detached, a hook writes nothing.
  if (__atomic_load_n(&self.session, __ATOMIC_RELAXED) == 0 && wanted_session() == 0) return nullptr;
  if (self.pid_if_not_wiped != 0 && self.pid_if_not_wiped != system_call(SYS_getpid)) self.given_up = true;
  while (!self.given_up.load(std::memory_order_relaxed)) {
    const bool current = (self.users.fetch_add(1) & State::kSwitching) == 0 && is_current(self);
    if (current && self.file != nullptr) return &self.live;
    leave();
    if (current) return nullptr;
    switch_sessions(self);
  }
  report_failure(-EDEADLK);
  return nullptr;
}

void route::leave() { state().users.fetch_sub(1); }

std::uint32_t route::site_of(const void* return_address) { return site_of_stack(return_address, false); }
std::uint32_t route::mapping_site_of(const void* return_address) { return site_of_stack(return_address, true); }

void route::count_allocation(std::uint64_t bytes, std::uint32_t site) {
  Tally<KernelClock>(state().header()).allocate(bytes, site);
}

void route::count_free(std::uint64_t bytes, std::uint32_t site) {
  Tally<KernelClock>(state().header()).free(bytes, site);
}

[[gnu::noinline]] void route::count(Event event, std::uint64_t bytes, std::uint32_t site) {
  Tally<KernelClock>(state().header()).count(event, bytes, site);
}

}  // namespace thimble::heap
