// The three registers that a walk up the stack follows.
#pragma once

#include <cstdint>

namespace thimble::heap {

struct Registers {
  std::uintptr_t address;
  std::uintptr_t stack_pointer;
  std::uintptr_t frame_pointer;
};

// The three at one instruction of the calling function. The frame pointer goes first, as it may be an output too.
[[gnu::always_inline]] inline Registers current_registers() {
  Registers now{};
#if defined(__x86_64__)
  asm volatile("mov %%rbp, %2\n mov %%rsp, %1\n lea 0(%%rip), %0"
               : "=r"(now.address), "=r"(now.stack_pointer), "=r"(now.frame_pointer));
#else
  asm volatile("mov %2, x29\n mov %1, sp\n adr %0, ."
               : "=r"(now.address), "=r"(now.stack_pointer), "=r"(now.frame_pointer));
#endif
  return now;
}

inline std::uintptr_t without_signature(std::uintptr_t return_address) {
#if defined(__aarch64__)
  register std::uintptr_t link asm("x30") = return_address;
  asm("hint #7" : "+r"(link));  // XPACLRI, which does nothing before ARMv8.3.
  return link;
#else
  return return_address;
#endif
}

inline std::uintptr_t word_at(std::uintptr_t address) { return *reinterpret_cast<const std::uintptr_t*>(address); }

}  // namespace thimble::heap
