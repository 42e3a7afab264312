// A few hundred bytes that work at any address: they refer to nothing outside their section.
#include <fcntl.h>

#include <cerrno>

#include "heap/agent/control.h"
#include "heap/core/system_call.h"

// A stub notes its entry's number. The common part keeps the six argument registers around thimble_find_target(), and
// jumps to what that returns, so the hook sees the program's own return address.
#if defined(__x86_64__)
asm(R"(
  .pushsection .bootstrap.stubs, "ax"
0:
  .quad 0
  .set number, 0
  .rept 19
  mov $number, %al
  .byte 0xeb, 1f - . - 1  # A short jump, whatever the assembler would choose.
  .set number, number + 1
  .endr
1:
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\register
  .endr
  mov 0b(%rip), %rdi
  movzbl %al, %esi
  call thimble_find_target
  .irp register, r9, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .endr
  jmp *%rax
  .popsection
)");
#else
asm(R"(
  .pushsection .bootstrap.stubs, "ax"
0:
  .quad 0
  .set number, 0
  .rept 19
  hint #34  // BTI c
  mov w9, #number
  b 1f
  .set number, number + 1
  .endr
1:
  stp x29, x30, [sp, #-64]!
  stp x0, x1, [sp, #16]
  stp x2, x3, [sp, #32]
  stp x4, x5, [sp, #48]
  ldr x0, 0b
  mov w1, w9
  bl thimble_find_target
  mov x16, x0
  ldp x0, x1, [sp, #16]
  ldp x2, x3, [sp, #32]
  ldp x4, x5, [sp, #48]
  ldp x29, x30, [sp], #64
  br x16
  .popsection
)");
#endif

namespace thimble::heap::agent {
namespace {

static_assert(kEntryCount == 19, "the stubs above");

// Returns the agent's address, or a negated error number. The file is read, not mapped, as its folder may be noexec.
[[gnu::always_inline]] inline long load_agent(const Request& request) {
  if (system_call(SYS_getpid) != request.pid) return -ESRCH;
  const long file = system_call(SYS_openat, AT_FDCWD, word(request.path), O_RDONLY | O_CLOEXEC);
  if (file < 0) return file;
  const long image =
      system_call(SYS_mmap, 0, kStateOffset + kStateBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  long result = image < 0 ? image : system_call(SYS_read, file, image, kLargestImageBytes);
  system_call(SYS_close, file);
  if (result >= 0) {
    result =
        result == kLargestImageBytes ? system_call(SYS_mprotect, image, kStateOffset, PROT_READ | PROT_EXEC) : -EIO;
  }
  if (result == 0) return image;
  if (image > 0) system_call(SYS_munmap, image, kStateOffset + kStateBytes);
  return result;
}

}  // namespace

// Threads that arrive together each load a copy, and all but one are dropped: nobody waits.
extern "C" [[gnu::section(".bootstrap.code"), gnu::used]] std::uint64_t thimble_find_target(Control& control,
                                                                                            unsigned entry) {
  std::uint64_t agent = __atomic_load_n(&control.agent, __ATOMIC_ACQUIRE);
  if (agent == 0 && __atomic_load_n(&control.active, __ATOMIC_ACQUIRE) != 0) {
    const std::uint32_t session = control.request.session;
    const long image = session == control.failed_session ? control.error : load_agent(control.request);
    if (image <= 0) {
      control.error = image;
      __atomic_store_n(&control.failed_session, session, __ATOMIC_RELEASE);
    } else if (__atomic_compare_exchange_n(&control.agent, &agent, image, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
      agent = image;
    } else {
      system_call(SYS_munmap, image, kStateOffset + kStateBytes);
    }
  }
  if (agent == 0) return control.unhooked[entry];
#if defined(__aarch64__)
  asm volatile("isb");  // Another core may have written the code.
#endif
  return agent + reinterpret_cast<const ImageHeader*>(agent)->entry_offsets[entry];
}

}  // namespace thimble::heap::agent
