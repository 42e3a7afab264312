// The head of the agent's image, and the functions that it lists.
#include "heap/agent/control.h"
#include "heap/agent/image.h"
#include "heap/core/hooks.h"

// An ImageHeader.
asm(R"(
  .pushsection .header, "a"
  .globl thimble_image
  .hidden thimble_image
thimble_image:
  .quad 0
  .long bootstrap_begin - thimble_image
  .long bootstrap_end - thimble_image
  .irp name, malloc, calloc, realloc, reallocarray, free, posix_memalign, aligned_alloc, memalign, valloc, pvalloc
  .long enter_\name - thimble_image
  .endr
  .irp name, strdup, strndup, mmap, munmap, mremap, new, new_or_null, aligned_new, aligned_new_or_null
  .long enter_\name - thimble_image
  .endr
  .popsection
)");

namespace thimble::heap::agent {
namespace {

using std::size_t;

// The real operator may throw, and the C++ library cannot find the agent's unwind tables. So this has to be a jump, and
// leave no frame of ours.
[[gnu::always_inline]] inline void* allocate_or_pass_on(Entry entry, size_t alignment, size_t bytes, size_t second,
                                                        size_t third) {
  if (void* block = hooks::try_new(bytes, alignment, __builtin_return_address(0))) return block;
  return reinterpret_cast<void* (*)(size_t, size_t, size_t)>(control().unhooked[static_cast<int>(entry)])(bytes, second,
                                                                                                          third);
}

}  // namespace

#define CALLER __builtin_return_address(0)
#define ENTRY extern "C" [[gnu::used]]

ENTRY void* enter_malloc(size_t bytes) { return hooks::malloc(bytes, CALLER); }
ENTRY void* enter_calloc(size_t count, size_t item_bytes) { return hooks::calloc(count, item_bytes, CALLER); }
ENTRY void* enter_realloc(void* block, size_t bytes) { return hooks::realloc(block, bytes, CALLER); }
ENTRY void enter_free(void* block) { hooks::free(block); }
ENTRY void* enter_valloc(size_t bytes) { return hooks::allocate_paged(Function::kValloc, bytes, CALLER); }
ENTRY void* enter_pvalloc(size_t bytes) { return hooks::allocate_paged(Function::kPvalloc, bytes, CALLER); }
ENTRY char* enter_strdup(const char* text) { return hooks::duplicate(text, SIZE_MAX, CALLER); }
ENTRY char* enter_strndup(const char* text, size_t most_bytes) { return hooks::duplicate(text, most_bytes, CALLER); }
ENTRY int enter_munmap(void* address, size_t bytes) { return hooks::munmap(address, bytes); }

ENTRY void* enter_reallocarray(void* block, size_t count, size_t item_bytes) {
  return hooks::reallocarray(block, count, item_bytes, CALLER);
}

ENTRY int enter_posix_memalign(void** block, size_t alignment, size_t bytes) {
  return hooks::posix_memalign(block, alignment, bytes, CALLER);
}

ENTRY void* enter_aligned_alloc(size_t alignment, size_t bytes) {
  return hooks::allocate_aligned(Function::kAlignedAlloc, alignment, bytes, CALLER);
}

ENTRY void* enter_memalign(size_t alignment, size_t bytes) {
  return hooks::allocate_aligned(Function::kMemalign, alignment, bytes, CALLER);
}

ENTRY void* enter_mmap(void* address, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  return hooks::mmap(address, bytes, protection, flags, descriptor, offset, CALLER);
}

ENTRY void* enter_mremap(void* address, size_t old_bytes, size_t new_bytes, int flags, void* new_address) {
  return hooks::mremap(address, old_bytes, new_bytes, flags, new_address, CALLER);
}

ENTRY void* enter_new(size_t bytes) { return allocate_or_pass_on(Entry::kNew, 0, bytes, 0, 0); }
ENTRY void* enter_new_or_null(size_t bytes, size_t tag) {
  return allocate_or_pass_on(Entry::kNewOrNull, 0, bytes, tag, 0);
}

ENTRY void* enter_aligned_new(size_t bytes, size_t alignment) {
  return allocate_or_pass_on(Entry::kAlignedNew, alignment, bytes, alignment, 0);
}

ENTRY void* enter_aligned_new_or_null(size_t bytes, size_t alignment, size_t tag) {
  return allocate_or_pass_on(Entry::kAlignedNewOrNull, alignment, bytes, alignment, tag);
}

}  // namespace thimble::heap::agent
