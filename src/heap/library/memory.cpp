// The counting behind thimble/memory.h.
#include "thimble/memory.h"

#include <pthread.h>
#include <sys/auxv.h>

#include <atomic>
#include <new>

#include "heap/core/record_layout.h"
#include "heap/core/route.h"
#include "heap/library/meter.h"
#include "heap/library/resident_set.h"
#include "heap/preload/interposer.h"

namespace thimble::heap {
namespace {

struct Scope {
  Watch watch;
  Meter* meter;
  std::uint64_t before_bytes;
  std::uint64_t lost_before;
};
static_assert(sizeof(Scope) <= sizeof(thimble_memory_scope));

// Other libraries allocate before our constructors run, so everything starts as a constant.
constinit LiveMemory live{};
constinit struct alignas(64) {
  SpinLock lock;
  Meter meter;
} process{};
constinit Watch since_start{};
constinit Watch since_snapshot{};
constinit std::atomic<std::uint64_t> lost_events = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local Meter thread_meter{};

template <class Visit>
void for_each_lock(Visit visit) {
  live.blocks.for_each_lock(visit);
  visit(live.mappings_lock);
  visit(process.lock);
}

// The child continues with the tables, so no other thread may be halfway through a change.
void before_fork() {
  interposer::busy = true;
  for_each_lock([](SpinLock& lock) { lost_events += !lock.lock(); });
}

void after_fork() {
  for_each_lock([](SpinLock& lock) { lock.unlock(); });
  interposer::busy = false;
}

// The process has one thread, because starting another allocates.
[[gnu::noinline]] void start() {
  const interposer::Busy ours;
  live.page_bytes = getauxval(AT_PAGESZ);
  process.meter.open(since_start);
  process.meter.open(since_snapshot);
  pthread_atfork(before_fork, after_fork, after_fork);
}

void start_once() {
  if (live.page_bytes == 0) [[unlikely]] {
    start();
  }
}

[[gnu::constructor]] void start_with_the_program() { start_once(); }

template <class Change>
void change_meters(Change change) {
  change(thread_meter);
  const Locked locked(process.lock);
  if (locked) {
    change(process.meter);
  } else {
    ++lost_events;
  }
}

bool sees_everything() {
  return (interposer::allocator_flags() & record::kOwnAllocator) == 0 && interposer::is_in_the_path();
}

// Holds the process's meter still. A signal handler that allocates meanwhile is passed by, and does not wait for us.
class Reading {
 public:
  Reading() { lost_events += !locked_; }

 private:
  bool started_ = (start_once(), true);
  interposer::Busy ours_;
  Locked locked_{process.lock};
};

thimble_memory_usage usage_of(const Scope& scope, bool sees_calls) {
  Meter& now = *scope.meter;
  now.pass_on_peaks();
  const Watch& then = scope.watch;
  return {.before_bytes = scope.before_bytes,
          .change_bytes = now.heap.bytes() - then.heap.bytes(),
          .peak_bytes = static_cast<std::uint64_t>(then.heap.peak_bytes - then.heap.bytes()),
          .allocation_count = now.heap.rises - then.heap.rises,
          .free_count = now.heap.falls - then.heap.falls,
          .allocated_bytes = now.heap.risen_bytes - then.heap.risen_bytes,
          .freed_bytes = now.heap.fallen_bytes - then.heap.fallen_bytes,
          .map_count = now.mapped.rises - then.mapped.rises,
          .mapped_change_bytes = now.mapped.bytes() - then.mapped.bytes(),
          .peak_mapped_bytes = static_cast<std::uint64_t>(then.mapped.peak_bytes - then.mapped.bytes()),
          .complete = sees_calls && lost_events == scope.lost_before};
}

Scope& scope_in(thimble_memory_scope* storage) { return *std::launder(reinterpret_cast<Scope*>(storage)); }

}  // namespace

LiveMemory* route::enter() {
  if (interposer::busy) return nullptr;
  start_once();
  interposer::busy = true;
  return &live;
}

void route::leave() { interposer::busy = false; }

std::uint32_t route::site_of(const void* /*return_address*/) { return 0; }
std::uint32_t route::mapping_site_of(const void* /*return_address*/) { return 0; }

void route::count_allocation(std::uint64_t bytes, std::uint32_t /*site*/) {
  change_meters([bytes](Meter& meter) { meter.heap.rise(bytes); });
}

void route::count_free(std::uint64_t bytes, std::uint32_t /*site*/) {
  change_meters([bytes](Meter& meter) { meter.heap.fall(bytes); });
}

void route::count(Event event, std::uint64_t bytes, std::uint32_t /*site*/) {
  if (event == Event::kMap) change_meters([bytes](Meter& meter) { meter.mapped.rise(bytes); });
  if (event == Event::kUnmap) change_meters([bytes](Meter& meter) { meter.mapped.fall(bytes); });
  if (event == Event::kLost) ++lost_events;
}

extern "C" {

THIMBLE_API thimble_memory_counters thimble_memory_snapshot(void) {
  const bool sees_calls = sees_everything();
  const Reading reading;
  Meter& now = process.meter;
  now.pass_on_peaks();
  const thimble_memory_counters counters = {
      .current_bytes = static_cast<std::uint64_t>(now.heap.bytes()),
      .peak_bytes = static_cast<std::uint64_t>(since_start.heap.peak_bytes),
      .peak_since_snapshot_bytes = static_cast<std::uint64_t>(since_snapshot.heap.peak_bytes),
      .allocation_count = now.heap.rises,
      .free_count = now.heap.falls,
      .live_objects = now.heap.rises - now.heap.falls,
      .mapped_bytes = static_cast<std::uint64_t>(now.mapped.bytes()),
      .peak_mapped_bytes = static_cast<std::uint64_t>(since_start.mapped.peak_bytes),
      .complete = sees_calls && lost_events == 0};
  since_snapshot.heap = now.heap;
  return counters;
}

THIMBLE_API thimble_memory_resident_set thimble_memory_resident(void) { return own_resident_set(); }

THIMBLE_API void thimble_memory_begin(thimble_memory_scope* storage, thimble_memory_extent extent) {
  const Reading reading;
  Meter* const meter = extent == THIMBLE_MEMORY_THREAD ? &thread_meter : &process.meter;
  auto* const scope =
      new (storage) Scope{{}, meter, static_cast<std::uint64_t>(process.meter.heap.bytes()), lost_events};
  meter->open(scope->watch);
}

THIMBLE_API thimble_memory_usage thimble_memory_read(thimble_memory_scope* storage) {
  const bool sees_calls = sees_everything();
  const Reading reading;
  return usage_of(scope_in(storage), sees_calls);
}

THIMBLE_API thimble_memory_usage thimble_memory_end(thimble_memory_scope* storage) {
  const bool sees_calls = sees_everything();
  const Reading reading;
  const Scope& scope = scope_in(storage);
  const thimble_memory_usage usage = usage_of(scope, sees_calls);
  scope.meter->close(scope.watch);
  return usage;
}

}  // extern "C"
}  // namespace thimble::heap
