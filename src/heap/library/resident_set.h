// This process's resident set, for thimble/memory.h and the Python module. It allocates nothing.
#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <cstring>

#include "heap/core/system_call.h"
#include "thimble/memory.h"

namespace thimble::heap {

inline thimble_memory_resident_set own_resident_set() {
  char status[8192] = {};
  const long file = system_call(SYS_openat, AT_FDCWD, word("/proc/self/status"), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  system_call(SYS_read, file, word(status), sizeof status - 1);
  system_call(SYS_close, file);
  const auto bytes_at = [&](const char* key) -> std::uint64_t {
    const char* const line = std::strstr(status, key);
    return line != nullptr ? std::strtoull(line + std::strlen(key), nullptr, 10) << 10 : 0;
  };
  return {bytes_at("\nVmRSS:"), bytes_at("\nVmHWM:")};
}

}  // namespace thimble::heap
