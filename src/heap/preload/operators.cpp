// Allocators such as jemalloc define new and delete without calling malloc, so the operators need hooks of their own.
// Exceptions and the new-handler stay with the real operator, which is called when memory runs out.
#include <cstdlib>
#include <new>

#include "heap/core/hooks.h"
#include "heap/preload/interposer.h"
#include "thimble/export.h"

namespace {

namespace hooks = thimble::heap::hooks;
namespace interposer = thimble::heap::interposer;

using std::align_val_t;
using std::nothrow_t;
using std::size_t;

// `index` is the operator's place in kOperatorNames.
template <class... Rest>
[[gnu::always_inline]] inline void* allocate(int index, size_t bytes, align_val_t alignment, Rest... rest) {
  const void* const caller = __builtin_return_address(0);
  const bool plain = interposer::operators_are_plain();
  if (plain) {
    if (void* block = hooks::try_new(bytes, static_cast<size_t>(alignment), caller)) return block;
  }
  if (void* next = interposer::next_operator(index, caller)) {
    return reinterpret_cast<void* (*)(size_t, Rest...)>(next)(bytes, rest...);
  }
  // No C++ library is loaded that could throw.
  void* const block = plain ? nullptr : std::aligned_alloc(alignment == align_val_t{} ? 16 : size_t(alignment), bytes);
  const bool may_fail = (index & 2) != 0;
  if (block == nullptr && !may_fail) std::abort();
  return block;
}

template <class... Rest>
[[gnu::always_inline]] inline void release(int index, void* block, Rest... rest) {
  if (interposer::operators_are_plain()) return hooks::free(block);
  if (void* next = interposer::next_operator(index, __builtin_return_address(0))) {
    return reinterpret_cast<void (*)(void*, Rest...)>(next)(block, rest...);
  }
  std::free(block);
}

}  // namespace

// clang-format off
THIMBLE_API void* operator new(size_t n) { return allocate(0, n, {}); }
THIMBLE_API void* operator new[](size_t n) { return allocate(1, n, {}); }
THIMBLE_API void* operator new(size_t n, const nothrow_t& t) noexcept { return allocate(2, n, {}, &t); }
THIMBLE_API void* operator new[](size_t n, const nothrow_t& t) noexcept { return allocate(3, n, {}, &t); }
THIMBLE_API void* operator new(size_t n, align_val_t a) { return allocate(4, n, a, a); }
THIMBLE_API void* operator new[](size_t n, align_val_t a) { return allocate(5, n, a, a); }
THIMBLE_API void* operator new(size_t n, align_val_t a, const nothrow_t& t) noexcept { return allocate(6, n, a, a, &t); }
THIMBLE_API void* operator new[](size_t n, align_val_t a, const nothrow_t& t) noexcept { return allocate(7, n, a, a, &t); }
THIMBLE_API void operator delete(void* p) noexcept { release(8, p); }
THIMBLE_API void operator delete[](void* p) noexcept { release(9, p); }
THIMBLE_API void operator delete(void* p, size_t n) noexcept { release(10, p, n); }
THIMBLE_API void operator delete[](void* p, size_t n) noexcept { release(11, p, n); }
THIMBLE_API void operator delete(void* p, const nothrow_t& t) noexcept { release(12, p, &t); }
THIMBLE_API void operator delete[](void* p, const nothrow_t& t) noexcept { release(13, p, &t); }
THIMBLE_API void operator delete(void* p, align_val_t a) noexcept { release(14, p, a); }
THIMBLE_API void operator delete[](void* p, align_val_t a) noexcept { release(15, p, a); }
THIMBLE_API void operator delete(void* p, size_t n, align_val_t a) noexcept { release(16, p, n, a); }
THIMBLE_API void operator delete[](void* p, size_t n, align_val_t a) noexcept { release(17, p, n, a); }
THIMBLE_API void operator delete(void* p, align_val_t a, const nothrow_t& t) noexcept { release(18, p, a, &t); }
THIMBLE_API void operator delete[](void* p, align_val_t a, const nothrow_t& t) noexcept { release(19, p, a, &t); }
// clang-format on
