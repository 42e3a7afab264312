// The library that `mem run` preloads. It only counts; symbols and reports are the business of another process.
#include "heap/probe/probe.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "heap/core/route.h"
#include "heap/core/site_tree.h"
#include "heap/core/tally.h"
#include "heap/preload/interposer.h"
#include "heap/probe/mapping_names.h"
#include "heap/probe/module_map.h"
#include "heap/probe/python_frames.h"
#include "heap/probe/record_folder.h"
#include "heap/probe/unwinder.h"
#include "heap/probe/watcher_link.h"
#include "thimble/export.h"

namespace thimble::heap {
namespace {

// The kernel zeroes this in a child, however it was forked. So the child finds no lock held, and starts its own record.
struct Process {
  std::atomic<record::Header*> header;
  SpinLock starting;
  bool failed;
  WatcherLink watcher;
  MappingNames names;
  LiveMemory live;
  Unwinder unwinder;
  SiteTree sites;
  ModuleMap modules;
  PythonFrames python;
};

Process* process = nullptr;
bool has_recorded = false;  // This process, or the one that it is a copy of.

bool has_python = false;
std::atomic<bool> is_sandboxed;
void (*next_exit)(int) = nullptr;

Process* map_process(void* address) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address != nullptr ? MAP_FIXED : 0);
  const long pages = system_call(SYS_mmap, word(address), sizeof(Process), PROT_READ | PROT_WRITE, flags, -1, 0);
  if (pages < 0) return nullptr;
  mark_as_ours(reinterpret_cast<void*>(pages), sizeof(Process));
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
  header->mapping_table = reinterpret_cast<std::uintptr_t>(&live.mappings);
  process->watcher.start(*settings, *header, live.page_bytes, !is_sandboxed);
  process->header.store(header, std::memory_order_release);
  return true;
}

record::Header& header() { return *process->header.load(std::memory_order_relaxed); }

[[gnu::noinline]] std::uint32_t add_site(const CallStack& stack) {
  std::uint32_t modules[CallStack::kCapacity];
  process->modules.look_up(header(), {stack.addresses, stack.depth}, modules, process->live.page_bytes);
  return process->sites.add(header(), stack, modules, process->live.page_bytes);
}

template <bool kIsMapping>
[[gnu::noinline]] std::uint32_t site_of_stack(const void* return_address) {
  CallStack stack;
  process->unwinder.capture(return_address, stack);
  if (has_python) process->python.append(header(), stack, process->live.page_bytes);
  if (kIsMapping) stack.push(record::kMappingAddress);
  const std::uint32_t site = process->sites.find(stack);
  return site != SiteTree::kUnknown && !process->unwinder.unloading() ? site : add_site(stack);
}

[[gnu::noinline]] void before_release(std::uint64_t bytes) {
  wait_for_python_readers();
  if (!is_sandboxed) process->watcher.before_release(bytes);
}

// A child of vfork shares its parent's memory, and so sees its parent's record.
bool has_own_record() {
  return process != nullptr && process->header.load() != nullptr && header().pid == system_call(SYS_getpid);
}

// A program that never allocates gets a record too: that tells a true zero from a program that was not measured.
[[gnu::constructor]] void start_with_the_program() {
  interposer::allocator_flags();
  if (route::enter() != nullptr) route::leave();
  const interposer::Busy ours;
  const int saved_errno = errno;
  next_exit = reinterpret_cast<void (*)(int)>(dlsym(RTLD_NEXT, "_exit"));
  has_python = find_python_interpreter();
  // The first call takes the message of a failed lookup, and the second releases it.
  dlerror();
  dlerror();
  errno = saved_errno;
}

[[gnu::destructor]] void end_with_the_program() {
  if (is_sandboxed || !has_own_record()) return;
  // The heap was held until now, whether or not anyone is watching.
  std::atomic_ref(header().sampled_ns).store(MonotonicClock::now_ns() - header().start_ns);
  process->watcher.ask();
}

}  // namespace

void set_record_flag(record::Flag flag) {
  if (route::enter() == nullptr) return;
  std::atomic_ref(header().flags).fetch_or(flag);
  route::leave();
}

void name_mappings(std::uintptr_t begin, std::uint64_t bytes, const char* name) {
  LiveMemory* const live = route::enter();
  if (live == nullptr) return;
  process->names.apply(header(), *live, begin, bytes, name);
  route::leave();
}

void before_sandbox() {
  if (is_sandboxed || !has_own_record()) return;
  process->watcher.ask();
  is_sandboxed = true;
}

void before_exec() {
  end_with_the_program();
  if (has_own_record()) std::atomic_ref(header().replacing).store(1);
}

void after_failed_exec() {
  if (has_own_record()) std::atomic_ref(header().replacing).store(0);
}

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
  return (header().flags & record::kHasSites) != 0 ? site_of_stack<false>(return_address) : 0;
}

std::uint32_t route::mapping_site_of(const void* return_address) {
  return (header().flags & record::kHasSites) != 0 ? site_of_stack<true>(return_address) : 0;
}

void route::count_allocation(std::uint64_t bytes, std::uint32_t site) {
  Tally<MonotonicClock>(header()).allocate(bytes, site);
}

void route::count_free(std::uint64_t bytes, std::uint32_t site) {
  if (const std::uint64_t fall = Tally<MonotonicClock>(header()).free(bytes, site)) [[unlikely]] {
    before_release(fall);
  }
}

[[gnu::noinline]] void route::count(Event event, std::uint64_t bytes, std::uint32_t site) {
  if (event == Event::kReleasing) return before_release(bytes);
  Tally<MonotonicClock>(header()).count(event, bytes, site);
}

extern "C" THIMBLE_API void _exit(int status) {
  end_with_the_program();
  if (next_exit != nullptr) next_exit(status);
  for (;;) system_call(SYS_exit_group, status);
}

extern "C" THIMBLE_API void _Exit(int status) noexcept { _exit(status); }

// AddressSanitizer refuses to start behind another library, though it works behind one that passes every call on.
extern "C" THIMBLE_API const char* __asan_default_options() { return "verify_asan_link_order=0"; }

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
