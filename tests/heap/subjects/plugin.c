// Built twice, with another NAME and BYTES.
#include <stdlib.h>

static void* volatile kept;

__attribute__((noinline)) static void NAME(void) { kept = malloc(BYTES); }

void plugin_entry(void) {
  NAME();
  kept = NULL;
}
