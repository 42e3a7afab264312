#include "heap/preload/interposer.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "heap/core/hooks.h"
#include "heap/core/record_layout.h"
#include "heap/core/route.h"
#include "thimble/export.h"

namespace thimble::heap {
namespace {

// The first call comes while the process has one thread, because starting another allocates.
enum class Stage { kUnresolved, kResolving, kReady };
Stage stage = Stage::kUnresolved;
void* next_functions[kFunctionCount];
void* next_operators[kOperatorCount];
std::uint32_t flags = 0;
bool plain_operators = true;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool saw_null_freed = false;

// dlsym may allocate before it has told us where malloc is. Those blocks come from here, and are never reused.
class EarlyPool {
 public:
  void* allocate(std::size_t bytes) {
    if (bytes >= sizeof bytes_ - used_) return nullptr;
    void* const block = bytes_ + used_;
    used_ += (bytes + 16) / 16 * 16;
    return block;
  }

  // How much may be read from `block` on; 0 if it is not from the pool.
  std::size_t bytes_from(const void* block) const {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(bytes_);
    return offset < sizeof bytes_ ? sizeof bytes_ - offset : 0;
  }

 private:
  alignas(16) char bytes_[16 << 10];
  std::size_t used_;
} early_pool;

struct Library {
  const void* base = nullptr;
  const char* path = "";
};

Library library_of(const void* address) {
  Dl_info info{};
  if (address == nullptr || dladdr(address, &info) == 0) return {};
  return {info.dli_fbase, info.dli_fname};
}

bool is_standard_library(const Library& library) {
  return std::strstr(library.path, "libstdc++.so") != nullptr || std::strstr(library.path, "libc++") != nullptr;
}

// The other interposer, when a program that uses thimble/memory.h is measured from outside as well.
bool is_ours(const Library& library) { return std::strstr(library.path, "libthimble") != nullptr; }

// A program that is not position-independent stands in for a function whose address it takes, without defining it.
bool is_defined_ahead_of_us(const char* name) {
  void* const address = dlsym(RTLD_DEFAULT, name);
  Dl_info info{};
  ElfW(Sym)* symbol = nullptr;
  if (address == nullptr || dladdr1(address, &info, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) == 0)
    return false;
  return symbol != nullptr && symbol->st_shndx != SHN_UNDEF && info.dli_fbase != library_of(&stage).base &&
         !is_ours({info.dli_fbase, info.dli_fname});
}

// The standard library's operators and an allocator's are malloc and free by other names. Any others must be kept.
void resolve_operators(const Library& allocator) {
  for (std::size_t i = 0; i < kOperatorCount; ++i) {
    next_operators[i] = dlsym(RTLD_NEXT, kOperatorNames[i]);
    const Library owner = library_of(next_operators[i]);
    const bool plain = owner.base == nullptr || owner.base == allocator.base || is_standard_library(owner);
    if (!plain || is_defined_ahead_of_us(kOperatorNames[i])) flags |= record::kOwnOperators;
  }
  plain_operators = (flags & (record::kOwnOperators | record::kOwnAllocator)) == 0;
}

void* next_function(Function function) { return next_functions[static_cast<int>(function)]; }

[[gnu::noinline]] void resolve() {
  const int saved_errno = errno;
  stage = Stage::kResolving;
  for (std::size_t i = 0; i < kFunctionCount; ++i) next_functions[i] = dlsym(RTLD_NEXT, kFunctionNames[i]);
  const Library allocator = library_of(next_function(Function::kMalloc));
  // One allocator's size function cannot read another's blocks.
  void*& usable_size = next_functions[static_cast<int>(Function::kUsableSize)];
  if (library_of(usable_size).base != allocator.base) usable_size = nullptr;
  if (std::strstr(allocator.path, "libc.so") == nullptr && !is_ours(allocator)) flags |= record::kOtherAllocator;
  if (is_defined_ahead_of_us("malloc")) flags |= record::kOwnAllocator;
  for (const char* start : {"__asan_init", "__tsan_init", "__msan_init", "__hwasan_init", "__lsan_init"}) {
    if (dlsym(RTLD_DEFAULT, start) != nullptr) flags |= record::kSanitizer;
  }
  resolve_operators(allocator);
  // The first call takes the message of a failed lookup, and the second releases it.
  dlerror();
  dlerror();
  stage = Stage::kReady;
  errno = saved_errno;
}

// False inside resolve().
bool ready() {
  if (stage == Stage::kReady) [[likely]] {
    return true;
  }
  if (stage == Stage::kUnresolved) resolve();
  return stage == Stage::kReady;
}

void* reallocate_early(void* block, std::size_t bytes, const void* caller) {
  void* const moved = ready() ? hooks::malloc(bytes, caller) : early_pool.allocate(bytes);
  const std::size_t readable = early_pool.bytes_from(block);
  if (moved != nullptr && readable > 0) std::memmove(moved, block, readable < bytes ? readable : bytes);
  return moved;
}

}  // namespace

void* route::next(Function function) { return next_function(function); }

std::uint32_t interposer::allocator_flags() {
  ready();
  return flags;
}

bool interposer::is_in_the_path() {
  void (*volatile const global_free)(void*) = std::free;
  saw_null_freed = false;
  global_free(nullptr);
  return saw_null_freed;
}

bool interposer::operators_are_plain() { return ready() && plain_operators; }

void* interposer::next_operator(int index, const void* caller) {
  if (next_operators[index] != nullptr) return next_operators[index];
  // The program is not C++, but has loaded a library that is. That library's dependencies define the operator.
  const Busy ours;
  void* const library = dlopen(library_of(caller).path, RTLD_LAZY | RTLD_NOLOAD);
  void* const found = library != nullptr ? dlsym(library, kOperatorNames[index]) : nullptr;
  return library_of(found).base == library_of(&stage).base ? nullptr : found;
}

}  // namespace thimble::heap

using thimble::heap::early_pool;
using thimble::heap::Function;
using thimble::heap::ready;
namespace hooks = thimble::heap::hooks;

#define CALLER __builtin_return_address(0)

extern "C" {

THIMBLE_API void* malloc(size_t bytes) noexcept {
  return ready() ? hooks::malloc(bytes, CALLER) : early_pool.allocate(bytes);
}

THIMBLE_API void* calloc(size_t count, size_t item_bytes) noexcept {
  return ready() ? hooks::calloc(count, item_bytes, CALLER) : early_pool.allocate(count * item_bytes);
}

THIMBLE_API void* realloc(void* block, size_t bytes) noexcept {
  if (!ready() || early_pool.bytes_from(block) > 0) return thimble::heap::reallocate_early(block, bytes, CALLER);
  return hooks::realloc(block, bytes, CALLER);
}

THIMBLE_API void free(void* block) noexcept {
  if (block == nullptr) thimble::heap::saw_null_freed = true;
  if (early_pool.bytes_from(block) == 0 && ready()) hooks::free(block);
}

THIMBLE_API void free_sized(void* block, size_t /*bytes*/) noexcept { free(block); }

THIMBLE_API void free_aligned_sized(void* block, size_t /*alignment*/, size_t /*bytes*/) noexcept { free(block); }

THIMBLE_API void* reallocarray(void* block, size_t count, size_t item_bytes) noexcept {
  size_t bytes = 0;
  // Not our own realloc, if the program's comes first.
  if ((thimble::heap::interposer::allocator_flags() & thimble::heap::record::kOwnAllocator) != 0) {
    void* (*volatile const global_realloc)(void*, size_t) = realloc;
    return global_realloc(block, __builtin_mul_overflow(count, item_bytes, &bytes) ? SIZE_MAX : bytes);
  }
  return hooks::reallocarray(block, count, item_bytes, CALLER);
}

THIMBLE_API int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  return ready() ? hooks::posix_memalign(block, alignment, bytes, CALLER) : ENOMEM;
}

THIMBLE_API void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return ready() ? hooks::allocate_aligned(Function::kAlignedAlloc, alignment, bytes, CALLER) : nullptr;
}

THIMBLE_API void* memalign(size_t alignment, size_t bytes) noexcept {
  return ready() ? hooks::allocate_aligned(Function::kMemalign, alignment, bytes, CALLER) : nullptr;
}

THIMBLE_API void* valloc(size_t bytes) noexcept {
  return ready() ? hooks::allocate_paged(Function::kValloc, bytes, CALLER) : nullptr;
}

THIMBLE_API void* pvalloc(size_t bytes) noexcept {
  return ready() ? hooks::allocate_paged(Function::kPvalloc, bytes, CALLER) : nullptr;
}

static char* duplicate_text(const char* text, size_t most_bytes, const void* caller) {
  if (ready() && (thimble::heap::flags & thimble::heap::record::kOwnAllocator) == 0) {
    return hooks::duplicate(text, most_bytes, caller);
  }
  // The copy will be freed by the program's own free.
  void* (*volatile const global_calloc)(size_t, size_t) = calloc;
  const size_t length = strnlen(text, most_bytes);
  void* const copy = global_calloc(length + 1, 1);
  return copy == nullptr ? nullptr : static_cast<char*>(std::memcpy(copy, text, length));
}

THIMBLE_API char* strdup(const char* text) noexcept { return duplicate_text(text, PTRDIFF_MAX, CALLER); }

THIMBLE_API char* strndup(const char* text, size_t most_bytes) noexcept {
  return duplicate_text(text, most_bytes, CALLER);
}

THIMBLE_API void* mmap(void* address, size_t bytes, int protection, int flags, int descriptor, off_t offset) noexcept {
  if (ready()) return hooks::mmap(address, bytes, protection, flags, descriptor, offset, CALLER);
  // A program's own allocator, called by dlsym.
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, bytes, protection, flags, descriptor, offset));
}

[[gnu::alias("mmap")]] THIMBLE_API void* mmap64(void*, size_t, int, int, int, off64_t) noexcept;

THIMBLE_API int munmap(void* address, size_t bytes) noexcept {
  return ready() ? hooks::munmap(address, bytes) : static_cast<int>(syscall(SYS_munmap, address, bytes));
}

THIMBLE_API void* mremap(void* address, size_t old_bytes, size_t new_bytes, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* const new_address = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  if (ready()) return hooks::mremap(address, old_bytes, new_bytes, flags, new_address, CALLER);
  return reinterpret_cast<void*>(syscall(SYS_mremap, address, old_bytes, new_bytes, flags, new_address));
}

}  // extern "C"
