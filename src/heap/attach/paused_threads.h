// Holds a process's running threads still while its GOT is written: on x86-64 the kernel may copy a word with
// `rep movsb`, which is not promised to be atomic. (On aarch64 it is one store, and nothing is paused.)
//
// Sleeping threads are left asleep, since a ptrace stop would cut some system calls short. If thimble dies, the kernel
// lets the others go on.
#pragma once

#include <sys/types.h>

#include <vector>

namespace thimble::heap {

class PausedThreads {
 public:
  // Throws if a running thread may not be traced.
  explicit PausedThreads(pid_t pid);
  PausedThreads(const PausedThreads&) = delete;
  PausedThreads& operator=(const PausedThreads&) = delete;
  ~PausedThreads() { release(); }

 private:
  struct Thread {
    pid_t id;
    int signal = 0;  // One that it was about to receive.
  };

  bool pause_running(pid_t pid);
  void release();

  std::vector<Thread> threads_;
};

}  // namespace thimble::heap
