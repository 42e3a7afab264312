// The library that `mem run` preloads. It only counts; symbols and reports are the business of another process.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <atomic>
#include <cerrno>

#include "heap/core/route.h"
#include "heap/core/site_tree.h"
#include "heap/core/tally.h"
#include "heap/preload/interposer.h"
#include "heap/probe/module_map.h"
#include "heap/probe/record_folder.h"
#include "heap/probe/unwinder.h"
#include "thimble/export.h"

namespace thimble::heap {
namespace {

// The kernel zeroes this in a child, however it was forked. So the child finds no lock held, and starts its own record.
struct Process {
  std::atomic<record::Header*> header;
  SpinLock starting;
  bool failed;
  LiveMemory live;
  Unwinder unwinder;
  SiteTree sites;
  ModuleMap modules;
};

Process* process = nullptr;
bool has_recorded = false;  // This process, or the one that it is a copy of.

Process* map_process(void* address) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address != nullptr ? MAP_FIXED : 0);
  const long pages = system_call(SYS_mmap, word(address), sizeof(Process), PROT_READ | PROT_WRITE, flags, -1, 0);
  if (pages < 0) return nullptr;
  advise_pages(reinterpret_cast<void*>(pages), sizeof(Process), MADV_NOHUGEPAGE);
  advise_pages(reinterpret_cast<void*>(pages), sizeof(Process), MADV_WIPEONFORK);
  return reinterpret_cast<Process*>(pages);
}

// For kernels before 4.14 and for emulators, which do not wipe.
void wipe_in_child() { map_process(process); }

[[gnu::noinline]] bool start_recording() {
  const Settings* const settings = probe_settings();
  if (settings == nullptr) return false;
  if (process == nullptr) {
    process = map_process(nullptr);
    if (process == nullptr) return false;
    pthread_atfork(nullptr, nullptr, wipe_in_child);
  }
  const Locked locked(process->starting);
  if (!locked || process->failed) return false;
  if (process->header.load(std::memory_order_relaxed) != nullptr) return true;

  LiveMemory& live = process->live;
  live.page_bytes = getauxval(AT_PAGESZ);
  std::uint32_t flags = interposer::allocator_flags();
  if (settings->stacks) flags |= record::kHasSites;
  if (has_recorded) flags |= record::kForked;
  record::Header* const header = create_record(*settings, flags, live.page_bytes);
  has_recorded = true;
  process->failed = header == nullptr;
  if (process->failed) return false;
  live.pages.wiped_on_fork = true;
  live.pages.peak_bytes = &header->table_peak_bytes;
  process->header.store(header, std::memory_order_release);
  return true;
}

record::Header& header() { return *process->header.load(std::memory_order_relaxed); }

[[gnu::noinline]] std::uint32_t site_of_stack(const void* return_address) {
  CallStack stack;
  process->unwinder.capture(return_address, stack);
  const std::uint32_t site = process->sites.find(stack);
  if (site != SiteTree::kUnknown && !process->unwinder.unloading()) return site;
  std::uint32_t modules[CallStack::kDeepest];
  process->modules.look_up(header(), {stack.addresses, stack.depth}, modules, process->live.page_bytes);
  return process->sites.add(header(), stack, modules, process->live.page_bytes);
}

// A program that never allocates gets a record too: that tells a true zero from a program that was not measured.
[[gnu::constructor]] void start_with_the_program() {
  interposer::allocator_flags();
  if (route::enter() != nullptr) route::leave();
}

}  // namespace

LiveMemory* route::enter() {
  if (interposer::busy) return nullptr;
  interposer::busy = true;
  const bool recording = process != nullptr && process->header.load(std::memory_order_acquire) != nullptr;
  if (recording || start_recording()) return &process->live;
  leave();
  return nullptr;
}

void route::leave() { interposer::busy = false; }

std::uint32_t route::site_of(const void* return_address) {
  return (header().flags & record::kHasSites) != 0 ? site_of_stack(return_address) : 0;
}

void route::count_allocation(std::uint64_t bytes, std::uint32_t site) {
  Tally<MonotonicClock>(header()).allocate(bytes, site);
}

void route::count_free(std::uint64_t bytes, std::uint32_t site) { Tally<MonotonicClock>(header()).free(bytes, site); }

void route::count(Event event, std::uint64_t bytes) { Tally<MonotonicClock>(header()).count(event, bytes); }

// dlopen needs no hook, and is better off without: it searches the paths of its caller.
extern "C" THIMBLE_API int dlclose(void* library) noexcept {
  static std::atomic<int (*)(void*)> next;
  if (next.load() == nullptr) next = reinterpret_cast<int (*)(void*)>(dlsym(RTLD_NEXT, "dlclose"));
  if (process == nullptr) return next.load()(library);
  process->unwinder.begin_unloading();
  const int result = next.load()(library);
  process->sites.forget_hashes();
  process->unwinder.end_unloading();
  return result;
}

}  // namespace thimble::heap
