// A program with its own malloc, which no preloaded library can come before.
#include <stddef.h>
#include <string.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;

void* malloc(size_t bytes) {
  void* block = pool + used;
  used += (bytes + 15) / 16 * 16;
  return block;
}

void* calloc(size_t count, size_t item_bytes) { return malloc(count * item_bytes); }

void* realloc(void* block, size_t bytes) {
  return block == NULL ? malloc(bytes) : memmove(malloc(bytes), block, bytes);
}

void free(void* block) { (void)block; }

int main(void) {
  const char* copy = strdup("ours");
  return copy < pool || copy >= pool + sizeof pool;
}
