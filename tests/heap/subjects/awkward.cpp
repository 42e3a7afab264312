// The harder things that programs do: awkward [wait] ACTION [ARGUMENT...]. Each allocation has a size of its own, by
// which a test finds it. With "wait", it waits for SIGUSR1 before the action and again after it.
#include <alloca.h>
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

void* volatile kept;
volatile std::size_t too_much = std::size_t{1} << 62;
constexpr std::size_t kMiB = 1 << 20;

void require(bool condition) {
  if (!condition) _exit(1);
}

void wait_for_signal(const char* saying) {
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  sigprocmask(SIG_BLOCK, &go, nullptr);
  require(write(STDOUT_FILENO, saying, std::strlen(saying)) > 0);
  for (int received = 0; sigwait(&go, &received) != 0;) {
  }
}

// 8 allocations of 3600 bytes, one at a time.
void operators() {
  constexpr std::align_val_t kWide{128};
  operator delete(operator new(100));
  operator delete[](operator new[](200));
  operator delete(operator new(300, std::nothrow), std::nothrow);
  operator delete[](operator new[](400, std::nothrow), std::nothrow);
  kept = operator new(500, kWide);
  require(reinterpret_cast<std::size_t>(kept) % 128 == 0);
  operator delete(kept, kWide);
  operator delete[](operator new[](600, kWide), kWide);
  operator delete(operator new(700, kWide, std::nothrow), kWide, std::nothrow);
  operator delete[](operator new[](800, kWide, std::nothrow), kWide, std::nothrow);
}

void out_of_memory() {
  require(operator new(too_much, std::nothrow) == nullptr);
  try {
    kept = operator new[](too_much);
    require(false);
  } catch (const std::bad_alloc&) {
    kept = std::malloc(4321);
  }
}

[[gnu::always_inline]] inline void inlined_leaf(std::size_t bytes) { kept = std::malloc(bytes); }

[[gnu::noinline]] void leaf(std::size_t bytes) { inlined_leaf(bytes); }

[[gnu::noinline]] void with_alloca(std::size_t bytes) {
  kept = alloca(bytes);
  leaf(bytes);
  kept = nullptr;
}

[[gnu::noinline]] void realigned(std::size_t bytes) {
  alignas(256) char wide[256];
  kept = wide;
  kept = alloca(bytes);
  leaf(bytes);
  kept = nullptr;
}

[[gnu::noinline]] void recurse(int depth) {
  if (depth > 0) recurse(depth - 1);
  if (depth == 0) leaf(1005);
  kept = nullptr;
}

void handler(int /*number*/) {
  leaf(1003);
  kept = nullptr;
}

int compare(const void* /*a*/, const void* /*b*/) {
  leaf(1004);
  return 0;
}

// The two paths to leaf() have frames of the same sizes, so they differ only in a return address far from it.
[[gnu::noinline]] void middle(std::size_t bytes) {
  leaf(bytes);
  kept = nullptr;
}

template <std::size_t kBytes>
[[gnu::noinline]] void side() {
  middle(kBytes);
  kept = nullptr;
}

[[gnu::noinline]] void twins() {
  const volatile int rounds = 3;  // Or the loop would be unrolled.
  for (int i = 0; i < rounds; ++i) {
    side<1006>();
    side<1007>();
  }
}

[[gnu::noinline]] void stacks() {
  with_alloca(1001);
  realigned(1002);
  std::signal(SIGUSR2, handler);
  std::raise(SIGUSR2);
  int pair[2] = {};
  std::qsort(pair, 2, sizeof(int), compare);
  recurse(500);
  kept = nullptr;
}

// Each is unloaded before the next, which is likely to get its addresses.
void plugins(char** paths) {
  for (; *paths != nullptr; ++paths) {
    void* const plugin = dlopen(*paths, RTLD_LAZY);
    require(plugin != nullptr);
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_entry"))();
    dlclose(plugin);
  }
}

void late_plugin(const char* path) {
  void* const plugin = dlopen(path, RTLD_LAZY);
  require(plugin != nullptr);
  const auto entry = reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_entry"));
  for (int i = 0; i < 50; ++i, usleep(10'000)) entry();
}

void spawn(char** command) {
  char* no_environment[] = {nullptr};
  pid_t child = 0;
  require(posix_spawn(&child, command[0], nullptr, nullptr, command, no_environment) == 0);
  require(waitpid(child, nullptr, 0) == child);
}

void touch(void* memory, std::size_t bytes) { kept = std::memset(memory, 1, bytes); }

// 8 MiB of large blocks, 2 on the main heap, 3 in a thread's arena, 5 mapped, 4 of static data, and 1 of a thread's
// stack.
void fill() {
  static char static_data[4 * kMiB];
  static pthread_barrier_t filled;
  touch(static_data, sizeof static_data);
  touch(std::malloc(8 * kMiB), 8 * kMiB);
  touch(mmap(nullptr, 5 * kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 5 * kMiB);
  for (int i = 0; i < 2048; ++i) touch(std::malloc(1024), 1024);
  const auto in_thread = [](void*) -> void* {
    touch(alloca(kMiB), kMiB);
    for (int i = 0; i < 3072; ++i) touch(std::malloc(1024), 1024);
    pthread_barrier_wait(&filled);
    for (;;) pause();
  };
  pthread_t thread{};
  pthread_barrier_init(&filled, nullptr, 2);
  require(pthread_create(&thread, nullptr, in_thread, nullptr) == 0);
  pthread_barrier_wait(&filled);
}

void filter_system_calls() {
  sock_filter allow_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog program = {1, &allow_all};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

}  // namespace

int main(int /*argc*/, char** words) {
  const auto next_is = [&words](const char* word) {
    const bool matches = words[1] != nullptr && std::strcmp(words[1], word) == 0;
    if (matches) ++words;
    return matches;
  };
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  if (next_is("filtered")) filter_system_calls();
  const bool waits = next_is("wait");
  if (waits) wait_for_signal("ready\n");
  if (next_is("operators")) operators();
  if (next_is("out-of-memory")) out_of_memory();
  if (next_is("stacks")) stacks();
  if (next_is("twins")) twins();
  if (next_is("fill")) fill();
  if (next_is("plugins")) plugins(words + 1);
  if (next_is("late-plugin")) late_plugin(words[1]);
  if (next_is("spawn")) spawn(words + 1);
  if (next_is("exec")) execle(words[1], words[1], "mixed", "run", nullptr, nullptr);
  if (waits) wait_for_signal("done\n");
  return 0;
}
