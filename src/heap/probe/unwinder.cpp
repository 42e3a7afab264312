#include "heap/probe/unwinder.h"

#include <unwind.h>

#include <bit>

#include "heap/probe/python_frames.h"

struct dwarf_eh_bases {
  void* text;
  void* data;
  void* function;
};

// From the probe's private copy of libgcc, in which no JIT compiler registers frames: it never allocates.
extern "C" const void* _Unwind_Find_FDE(void* address, dwarf_eh_bases* bases);

namespace thimble::heap {
namespace {

// On aarch64 the kernel's way back from a handler has no table. libgcc knows it by its two instructions.
bool is_signal_return([[maybe_unused]] std::uintptr_t address) {
#if defined(__aarch64__)
  const auto* const code = reinterpret_cast<const std::uint32_t*>(address);
  return code[0] == 0xd2801168 && code[1] == 0xd4000001;  // mov x8, #__NR_rt_sigreturn; svc #0
#else
  return false;
#endif
}

[[gnu::noinline]] FrameRule frame_rule_at(std::uintptr_t return_address) {
  if (is_in_python_interpreter(return_address)) return {FrameRule::kInterpreter};
  dwarf_eh_bases bases{};
  const void* const description = _Unwind_Find_FDE(reinterpret_cast<void*>(return_address - 1), &bases);
  if (description == nullptr) return {is_signal_return(return_address) ? FrameRule::kComplex : FrameRule::kOutermost};
  return frame_rule_in(description, reinterpret_cast<std::uintptr_t>(bases.function), return_address);
}

// Leaves out the hooks' own frames.
struct Collector {
  std::uintptr_t innermost;
  CallStack& stack;

  // False when full.
  bool add(std::uintptr_t return_address) const {
    if (stack.depth > 0 || return_address == innermost) stack.push(return_address);
    return stack.depth < CallStack::kDeepest;
  }
};

}  // namespace

void Unwinder::walk_with_libgcc(std::uintptr_t innermost, CallStack& stack) {
  Collector collector = {innermost, stack};
  const auto visit = [](_Unwind_Context* context, void* data) {
    int interrupted = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    // A reader looks just before a return address. A signal's address is the instruction itself.
    const bool more = address != 0 && static_cast<Collector*>(data)->add(address + (interrupted != 0));
    return more && !is_in_python_interpreter(address) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  collector.stack.clear();
  _Unwind_Backtrace(visit, &collector);
}

[[gnu::noinline]] std::uint64_t Unwinder::packed_rule_at(std::uintptr_t return_address) {
  if (const std::uint64_t cached = rules_.find(return_address)) return cached;
  const auto packed = std::bit_cast<std::uint64_t>(frame_rule_at(return_address));
  rules_.store(return_address, packed);
  return packed;
}

}  // namespace thimble::heap
