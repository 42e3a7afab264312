#include "heap/probe/unwinder.h"

#include <unwind.h>

#include <bit>

#include "heap/probe/frame_rule.h"

namespace thimble::heap {
namespace {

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

std::uintptr_t without_signature(std::uintptr_t return_address) {
#if defined(__aarch64__)
  register std::uintptr_t link asm("x30") = return_address;
  asm("hint #7" : "+r"(link));  // XPACLRI, which does nothing before ARMv8.3.
  return link;
#else
  return return_address;
#endif
}

[[gnu::no_sanitize("address")]] std::uintptr_t load(std::uintptr_t address) {
  return *reinterpret_cast<const std::uintptr_t*>(address);
}

// Leaves out the hooks' own frames.
struct Collector {
  std::uintptr_t innermost;
  std::span<std::uintptr_t> out;
  std::size_t count = 0;

  // False when full.
  bool add(std::uintptr_t return_address) {
    if (count > 0 || return_address == innermost) out[count++] = return_address;
    return count < out.size();
  }

  std::size_t finish() {
    if (count == 0) out[count++] = innermost;
    return count;
  }
};

}  // namespace

[[gnu::noinline]] std::size_t Unwinder::capture(const void* innermost, std::span<std::uintptr_t> out) {
  if (unloading()) return capture_slowly(innermost, out);
  Collector collector = {reinterpret_cast<std::uintptr_t>(innermost), out};
  for (Registers frame = current_registers();;) {
    std::uint64_t packed = rules_.find(frame.address);
    if (packed == 0) [[unlikely]] {
      packed = std::bit_cast<std::uint64_t>(frame_rule_at(frame.address));
      rules_.store(frame.address, packed);
    }
    const auto rule = std::bit_cast<FrameRule>(packed);
    if (rule.kind == FrameRule::kOutermost) break;
    if (rule.kind == FrameRule::kComplex) return capture_slowly(innermost, out);
    const std::uintptr_t base = rule.kind == FrameRule::kFromStackPointer ? frame.stack_pointer : frame.frame_pointer;
    const std::uintptr_t top = base + rule.frame_offset;
    if (top <= frame.stack_pointer) break;  // The stack was switched, or the table is wrong.
    frame.stack_pointer = top;
    frame.address = without_signature(load(top - rule.return_address_offset));
    if (rule.frame_pointer_offset != 0) frame.frame_pointer = load(top - rule.frame_pointer_offset);
    if (frame.address == 0 || !collector.add(frame.address)) break;
  }
  return collector.finish();
}

std::size_t Unwinder::capture_slowly(const void* innermost, std::span<std::uintptr_t> out) {
  Collector collector = {reinterpret_cast<std::uintptr_t>(innermost), out};
  const auto visit = [](_Unwind_Context* context, void* data) {
    int interrupted = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    // A reader looks just before a return address. A signal's address is the instruction itself.
    const bool more = address != 0 && static_cast<Collector*>(data)->add(address + (interrupted != 0));
    return more ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &collector);
  return collector.finish();
}

}  // namespace thimble::heap
