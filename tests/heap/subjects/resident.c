// Programs whose memory the heap's totals do not tell: resident ACTION [ARGUMENT].
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static const size_t kMiB = 1 << 20;
static void* volatile kept;

static void require(int condition) {
  if (!condition) _exit(1);
}

static void say(const char* text) { require(write(STDOUT_FILENO, text, strlen(text)) > 0); }

static void wait_to_be_ended(void) {
  say("ready\n");
  sleep(120);
}

OWN_FRAME static void* hold(size_t bytes) { return kept = memset(malloc(bytes), 1, bytes); }

static inline __attribute__((always_inline)) char* reserve(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

OWN_FRAME static void touch_part(void) {
  kept = memset(mmap(NULL, 64 * kMiB, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 24 * kMiB);
}

// The kernel merges these three. The peak has passed long before the program ends.
OWN_FRAME static void mappings(void) {
  touch_part();
  char* const untouched = kept;
  char* const named = memset(reserve(8 * kMiB), 1, 8 * kMiB);
  prctl(0x53564d41, 0UL, named, 8 * kMiB, "frames");
  void* const block = hold(4 * kMiB);
  madvise((char*)((uintptr_t)block & -kMiB) + kMiB, kMiB, MADV_RANDOM);
  munmap(untouched, 64 * kMiB);
  munmap(named, 8 * kMiB);
  free(block);
}

// Four hold 10 MiB each, all at once or one after another. All share 8 MiB of their parent's.
static void workers(int together) {
  pthread_barrier_t* const all_hold = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(all_hold, &shared, together ? 4 : 1);
  hold(8 * kMiB);
  for (int i = 0; i < 4; ++i) {
    if (fork() == 0) {
      hold(10 * kMiB);
      pthread_barrier_wait(all_hold);
      _exit(0);
    }
    if (!together) wait(NULL);
  }
  while (wait(NULL) > 0) {
  }
}

// It allocates only after its launcher has gone, and with a file's name stays while that exists.
static void become_daemon(const char* stay) {
  const pid_t launcher = getpid();
  require(daemon(1, 1) == 0);
  while (getppid() == launcher) usleep(1000);
  hold(20 * kMiB);
  say("ready\n");
  while (stay != NULL && access(stay, F_OK) == 0) usleep(1000);
}

static void call_plugin(void* plugin) {
  require(plugin != NULL);
  void (*entry)(void) = NULL;
  *(void**)&entry = dlsym(plugin, "plugin_entry");
  entry();
}

// Frees fifteen of every sixteen blocks, and returns one that is left.
static void* scatter(void* bytes) {
  enum { kBlocks = 32768 };
  void** const blocks = (void**)reserve(kBlocks * sizeof(void*));
  for (int i = 0; i < kBlocks; ++i) blocks[i] = hold((size_t)bytes);
  for (int i = 0; i < kBlocks; ++i) {
    if (i % 16 != 0) free(blocks[i]);
  }
  return blocks[0];
}

// Chunks of 512 bytes on the main heap, and of 256 in a thread's arena.
static void fragment(void) {
  pthread_t thread;
  void* thread_block = NULL;
  require(pthread_create(&thread, NULL, scatter, (void*)248) == 0 && pthread_join(thread, &thread_block) == 0);
  scatter((void*)504);
  // Where it can, the kernel makes one mapping of this page and the thread's heap.
  char* const thread_heap = (char*)((uintptr_t)thread_block & -(64 * kMiB));
  kept = mmap(thread_heap - 4096, 4096, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  wait_to_be_ended();
}

// As glibc 2.43 maps a large block, whatever the version here.
static void short_chunk(void) {
  uint64_t* const chunk = memset(reserve(6 * kMiB), 1, 6 * kMiB);
  chunk[0] = 0;
  chunk[1] = (6 * kMiB - 16) | 2;
  wait_to_be_ended();
}

OWN_FRAME static void drip(void) {
  kept = malloc(1000);
  kept = NULL;
}

static void leak_steadily(void) {
  hold(4 * kMiB);
  say("ready\n");
  for (int i = 0; i < 60000; ++i, usleep(2000)) drip();
}

#if defined(__x86_64__)
// Its unwind table puts the caller's frame at whatever the frame pointer holds, which is an address of no page.
void with_wrong_table(void (*function)(void));
__asm__(
    ".text\nwith_wrong_table:\n.cfi_startproc\npush %rbp\n.cfi_def_cfa %rbp, 16\nmovabs $0x7fffffffffff0000, %rbp\n"
    "call *%rdi\npop %rbp\nret\n.cfi_endproc\n");
#else
static void with_wrong_table(void (*function)(void)) { function(); }
#endif

static void mislead(void) {
  say("ready\n");
  for (int i = 0; i < 60000; ++i, usleep(2000)) with_wrong_table(drip);
}

// It dies of any call by which the probe would reach the watcher.
static void in_sandbox(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
  };
  const struct sock_fprog program = {sizeof rules / sizeof rules[0], rules};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
  free(hold(20 * kMiB));
}

int main(int count, char** words) {
  require(count >= 2);
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
#define IS(action) (strcmp(words[1], action) == 0)
  if (IS("mappings")) mappings();
  if (IS("together") || IS("in-turn")) workers(IS("together"));
  if (IS("daemon")) become_daemon(words[2]);
  if (IS("deep")) call_plugin(dlopen(words[2], RTLD_LAZY | RTLD_DEEPBIND));
  if (IS("namespace")) call_plugin(dlmopen(LM_ID_NEWLM, words[2], RTLD_LAZY));
  if (IS("killed")) {
    // Behind the probe's back, and with no last word.
    memset((void*)syscall(SYS_mmap, 0L, 40 * kMiB, 3L, (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L), 1, 40 * kMiB);
    raise(SIGKILL);
  }
  if (IS("fragment")) fragment();
  if (IS("small-fragments")) {
    scatter((void*)56);
    wait_to_be_ended();
  }
  if (IS("short-chunk")) short_chunk();
  if (IS("sandbox")) in_sandbox();
  if (IS("leak")) leak_steadily();
  if (IS("mislead")) mislead();
  return 0;
}
