// Everything in this folder runs inside other programs' calls to malloc, and some of it where no C library is linked.
// Calling the kernel directly also leaves errno alone, and is never a cancellation point.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <ctime>

namespace thimble::heap {

// Returns the kernel's result, which is the negated error number on failure.
[[gnu::always_inline]] inline long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                                               long f = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#else
#error "The memory tools support x86-64 and aarch64."
#endif
}

[[gnu::always_inline]] inline long word(const volatile void* pointer) { return reinterpret_cast<long>(pointer); }

// Null on failure.
inline void* map_pages(std::size_t bytes, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int descriptor = -1,
                       long offset = 0) {
  const long result = system_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  return result < 0 ? nullptr : reinterpret_cast<void*>(result);
}

inline void unmap_pages(void* pages, std::size_t bytes) { system_call(SYS_munmap, word(pages), bytes); }

inline long advise_pages(const void* pages, std::size_t bytes, int advice) {
  return system_call(SYS_madvise, word(pages), bytes, advice);
}

inline std::uint64_t nanoseconds(const timespec& time) {
  return time.tv_sec * std::uint64_t{1'000'000'000} + time.tv_nsec;
}

}  // namespace thimble::heap
