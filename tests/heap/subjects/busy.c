// A program that would notice being harmed. Some threads allocate without pause and check their blocks, one forks, and
// the rest are in system calls that must never return. SIGUSR1 ends it, and it says "unharmed" if all went well.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kChurners = 3, kSlots = 64, kSleepers = 4 };

static atomic_int stopping;
static atomic_long ticks_handled;

static void require(int condition, const char* what) {
  if (condition) return;
  dprintf(STDOUT_FILENO, "harmed: %s\n", what);
  _exit(1);
}

static void* churn(void* argument) {
  unsigned random = (unsigned)(size_t)argument;
  unsigned char* blocks[kSlots] = {0};
  size_t sizes[kSlots] = {0};
  double halves = 0;
  long rounds = 0;
  for (; !stopping; ++rounds, halves += 0.5) {
    random = random * 1664525 + 1013904223;
    const unsigned slot = random >> 26;
    for (size_t i = 0; i < sizes[slot]; i += 16) require(blocks[slot][i] == slot, "a block changed");
    sizes[slot] = 1 + (random >> 8) % 500;
    if (random & 64) {
      free(blocks[slot]);
      blocks[slot] = NULL;
    }
    unsigned char* block = blocks[slot] == NULL ? malloc(sizes[slot]) : realloc(blocks[slot], sizes[slot]);
    require(block != NULL, "an allocation failed");
    blocks[slot] = memset(block, (int)slot, sizes[slot]);
  }
  require(halves == 0.5 * (double)rounds, "a register changed");
  return NULL;
}

static void count_tick(int number) { ticks_handled += number == SIGUSR2; }

// Each signal is handled before raise() returns, unless somebody swallows it.
static void* fork_and_signal(void* unused) {
  while (!stopping) {
    const pid_t child = fork();
    if (child == 0) _exit(strdup("child") == NULL);
    int status = 1;
    require(waitpid(child, &status, 0) == child && status == 0, "a child failed");
    for (int i = 0; i < 200; ++i) {
      const long before = ticks_handled;
      raise(SIGUSR2);
      require(ticks_handled == before + 1, "a signal was lost");
    }
    usleep(2000);
  }
  return unused;
}

static void* sleep_for_good(void* argument) {
  const struct timespec long_time = {3600, 0};
  struct epoll_event event;
  sigset_t none;
  int ends[2];
  sigemptyset(&none);
  const size_t kind = (size_t)argument;
  if (kind == 0) require(pipe(ends) == 0 && read(ends[0], &event, 1) == 1, "read returned");
  if (kind == 1) nanosleep(&long_time, NULL);
  if (kind == 2) epoll_wait(epoll_create1(0), &event, 1, -1);
  if (kind == 3) sigtimedwait(&none, NULL, &long_time);
  require(0, "a system call returned");
  return NULL;
}

// With any argument there are no sleepers, for tests that send SIGSTOP, which itself interrupts some of their calls.
int main(int argc, char** argv) {
  (void)argv;
  sigset_t end;
  sigemptyset(&end);
  sigaddset(&end, SIGUSR1);
  sigaddset(&end, SIGCHLD);
  sigprocmask(SIG_BLOCK, &end, NULL);
  sigdelset(&end, SIGCHLD);
  signal(SIGUSR2, count_tick);

  // A thread that is binding one of these just as it is hooked would undo the hook, until thimble's next look.
  void* volatile block = malloc(1);
  void* volatile larger = realloc(block, 2);
  require(larger != NULL, "an allocation failed");
  free(larger);

  pthread_t workers[kChurners + 1];
  pthread_t sleeper;
  for (size_t i = 0; i < kSleepers && argc == 1; ++i) pthread_create(&sleeper, NULL, sleep_for_good, (void*)i);
  for (size_t i = 0; i <= kChurners; ++i) pthread_create(&workers[i], NULL, i == 0 ? fork_and_signal : churn, (void*)i);
  dprintf(STDOUT_FILENO, "ready\n");
  for (int received = 0; sigwait(&end, &received) != 0;) {
  }
  stopping = 1;
  for (size_t i = 0; i <= kChurners; ++i) pthread_join(workers[i], NULL);
  dprintf(STDOUT_FILENO, "unharmed\n");
  return 0;
}
