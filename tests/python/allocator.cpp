#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdlib>
#include <new>

// Makes seven blocks of `bytes`, one at a time and each in its own way, and maps a MiB.
extern "C" [[gnu::visibility("default")]] void allocate_in_every_way(std::size_t bytes) {
  std::free(std::malloc(bytes));
  std::free(std::calloc(bytes, 1));
  std::free(std::realloc(nullptr, bytes));
  std::free(reallocarray(nullptr, bytes, 1));
  std::free(std::aligned_alloc(64, bytes));
  void* block = nullptr;
  if (posix_memalign(&block, 64, bytes) == 0) std::free(block);
  block = ::operator new(bytes);
  ::operator delete(block);
  munmap(mmap(nullptr, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
}

// This library's search path is its own folder.
extern "C" [[gnu::visibility("default")]] int opens(const char* name) { return dlopen(name, RTLD_NOW) != nullptr; }
