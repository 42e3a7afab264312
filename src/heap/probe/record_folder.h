// The probe's end of settings.h. Nothing here allocates, and all of it may run between vfork and exec.
#pragma once

#include <climits>
#include <cstdint>
#include <ctime>

#include "heap/core/record_layout.h"

namespace thimble::heap {

struct Settings {
  bool stacks;
  std::uint64_t overhead_bytes;
  const char* folder;
  const char* variable;  // The whole "NAME=value".
};

// Null if the probe was not loaded by `mem run`.
const Settings* probe_settings();

struct MonotonicClock {
  static std::uint64_t now_ns() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return nanoseconds(time);
  }
};

class FileInFolder {
 public:
  FileInFolder(const Settings& settings, long pid, std::uint64_t time_ns, const char* ending);

  // A descriptor, or a negated error number.
  int create() const;
  // Makes it a symbolic link, which takes one call and no descriptor.
  void link_to(const char* target) const;
  void remove() const;

 private:
  char path_[PATH_MAX];
};

// Makes this process's record and maps it. Null on failure.
record::Header* create_record(const Settings& settings, std::uint32_t flags, std::size_t page_bytes);

}  // namespace thimble::heap
