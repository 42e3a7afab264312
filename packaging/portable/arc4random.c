// Debian 12's libstdc++.a calls arc4random for std::random_device. That alone would make a program need glibc 2.36, and
// Ubuntu 22.04 has 2.35. So scripts/ship has the linker send those calls here.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

uint32_t __wrap_arc4random(void) {
  uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0) abort();  // As glibc's does: it has no way to report a failure.
  return value;
}
