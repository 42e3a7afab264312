// The allocation functions, counted. Each behaves as the one it is named after. `caller` is that one's return address.
#pragma once

#include <sys/types.h>

#include <cstddef>

#include "heap/core/functions.h"

namespace thimble::heap::hooks {

void* malloc(std::size_t bytes, const void* caller);
void* calloc(std::size_t count, std::size_t item_bytes, const void* caller);
void* realloc(void* block, std::size_t bytes, const void* caller);
void* reallocarray(void* block, std::size_t count, std::size_t item_bytes, const void* caller);
void free(void* block);
int posix_memalign(void** block, std::size_t alignment, std::size_t bytes, const void* caller);
// aligned_alloc or memalign.
void* allocate_aligned(Function function, std::size_t alignment, std::size_t bytes, const void* caller);
// valloc or pvalloc.
void* allocate_paged(Function function, std::size_t bytes, const void* caller);
// strdup and strndup, which some allocators define without calling malloc.
char* duplicate(const char* text, std::size_t most_bytes, const void* caller);
// An attempt at operator new, without its handler or exception. `alignment` is 0 for the default.
void* try_new(std::size_t bytes, std::size_t alignment, const void* caller);

void* mmap(void* address, std::size_t bytes, int protection, int flags, int descriptor, off_t offset,
           const void* caller);
int munmap(void* address, std::size_t bytes);
void* mremap(void* address, std::size_t old_bytes, std::size_t new_bytes, int flags, void* new_address,
             const void* caller);

}  // namespace thimble::heap::hooks
