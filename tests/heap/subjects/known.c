// A program whose heap use is known by construction: known OPERATION ROUTE.
//
// OPERATION is mixed, threads, fork, kill or nothing. ROUTE is how it is being measured:
//   run     from outside, start to end;
//   attach  the same, but it waits for SIGUSR1 before the operation and again after it;
//   scope   by itself, with a preloaded libthimble_memory, and it prints what that saw.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "thimble/memory.h"

enum { kThreads = 8, kHeldBlocks = 100, kChurn = 5000, kPiece = 64 << 10 };

static void* volatile kept;
static void* volatile from_before;
static volatile size_t too_much = (size_t)1 << 62;
static pthread_barrier_t barrier;
static void* held[kThreads][kHeldBlocks];

static void say(const char* text) {
  if (write(STDOUT_FILENO, text, strlen(text)) < 0) _exit(1);
}

__attribute__((noinline)) static void leak(void) { kept = malloc(1000); }

// 10 allocations of 62323 bytes, all but 1000 freed, with a peak of 62123. Two more fail.
__attribute__((noinline)) static void mixed(void) {
  void* blocks[8];
  leak();
  blocks[0] = calloc(10, 100);
  blocks[1] = realloc(realloc(NULL, 200), 50000);
  if (malloc(too_much) != NULL || realloc(blocks[1], too_much) != NULL) _exit(1);
  if (posix_memalign(&blocks[2], 64, 4096) != 0) _exit(1);
  blocks[3] = aligned_alloc(64, 640);
  blocks[4] = memalign(32, 300);
  blocks[5] = valloc(5000);
  blocks[6] = strdup("123456789");
  blocks[7] = reallocarray(NULL, 7, 11);
  free(NULL);
  // Through a pointer, which in a program that is not position-independent is to its own PLT.
  void (*volatile release)(void*) = free;
  for (int i = 0; i < 8; ++i) release(blocks[i]);

  // 3 pieces mapped, 1 unmapped, and the last grown to 4: a peak of 5.
  char* pages = mmap(NULL, 3 * kPiece, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(pages + kPiece, kPiece);
  munmap(mremap(pages + 2 * kPiece, kPiece, 4 * kPiece, MREMAP_MAYMOVE), 4 * kPiece);
}

// In all, 40800 allocations of 4.8 million bytes, all freed, with a peak of 800000.
static void* work(void* argument) {
  const size_t self = (size_t)argument;
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < kChurn; ++i) free(malloc(100));
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < kHeldBlocks; ++i) held[self][i] = malloc(1000);
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < kHeldBlocks; ++i) free(held[(self + 1) % kThreads][i]);
  pthread_barrier_wait(&barrier);
  pause();
  return NULL;
}

// 3000 bytes in the parent, and 7000 in the child, which also frees its copy of the parent's.
static void with_child(void) {
  void* block = malloc(3000);
  const pid_t child = fork();
  if (child == 0) {
    free(malloc(7000));
    free(block);
    _exit(0);
  }
  int status = 1;
  if (waitpid(child, &status, 0) != child || status != 0) _exit(1);
  free(block);
}

static void operate(const char* operation) {
  if (strcmp(operation, "mixed") == 0 || strcmp(operation, "kill") == 0) mixed();
  if (strcmp(operation, "fork") == 0) with_child();
  for (int i = 0; strcmp(operation, "threads") == 0 && i < 4; ++i) pthread_barrier_wait(&barrier);
}

static void operate_in_scope(const char* operation) {
  void (*begin)(thimble_memory_scope*, thimble_memory_extent) = dlsym(RTLD_DEFAULT, "thimble_memory_begin");
  thimble_memory_usage (*end)(thimble_memory_scope*) = dlsym(RTLD_DEFAULT, "thimble_memory_end");
  thimble_memory_scope scope;
  begin(&scope, THIMBLE_MEMORY_PROCESS);
  operate(operation);
  const thimble_memory_usage usage = end(&scope);
  dprintf(STDOUT_FILENO, "%lu %lu %lu %lu %lu %lu %lu\n", usage.complete, usage.allocation_count, usage.free_count,
          usage.allocated_bytes, usage.freed_bytes, usage.peak_bytes, usage.peak_mapped_bytes);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* operation = argv[1];
  const int attached = strcmp(argv[2], "attach") == 0;
  sigset_t go;
  int received = 0;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  sigprocmask(SIG_BLOCK, &go, NULL);

  // "nothing" starts the threads too, to show what that alone allocates.
  pthread_barrier_init(&barrier, NULL, kThreads + 1);
  for (size_t i = 0; i < kThreads && (strcmp(operation, "threads") == 0 || strcmp(operation, "nothing") == 0); ++i) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, (void*)i) != 0) return 1;
  }
  if (attached) {
    from_before = malloc(7777);
    say("ready\n");
    while (sigwait(&go, &received) != 0) {
    }
    free(from_before);
  }
  if (strcmp(argv[2], "scope") == 0) {
    operate_in_scope(operation);
  } else {
    operate(operation);
  }
  if (strcmp(operation, "kill") == 0) raise(SIGKILL);
  if (attached) {
    say("done\n");
    sigwait(&go, &received);
  }
  _exit(0);
}
