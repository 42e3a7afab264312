#include "heap/probe/unwinder.h"

#include <unwind.h>

#include <bit>
#include <iterator>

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

std::uintptr_t load(std::uintptr_t address) { return *reinterpret_cast<const std::uintptr_t*>(address); }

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

void walk_with_libgcc(Collector collector) {
  const auto visit = [](_Unwind_Context* context, void* data) {
    int interrupted = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    // A reader looks just before a return address. A signal's address is the instruction itself.
    const bool more = address != 0 && static_cast<Collector*>(data)->add(address + (interrupted != 0));
    return more ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  collector.stack.clear();
  _Unwind_Backtrace(visit, &collector);
}

}  // namespace

// False on meeting a frame that has no simple rule. Nothing that it reads overlaps the stack that it writes.
[[gnu::noinline]] bool Unwinder::walk_with_rules(std::uintptr_t innermost, CallStack& __restrict stack) {
  const Collector collector = {innermost, stack};
  for (Registers frame = current_registers();;) {
    CacheEntry& guess = last_seen_[(frame.stack_pointer >> 4 ^ frame.stack_pointer >> 16) % std::size(last_seen_)];
    CacheEntry::Pair known = guess.get();
    if (known.key != frame.address) [[unlikely]] {
      known = {frame.address, packed_rule_at(frame.address)};
      guess.set(known);
    }
    const auto rule = std::bit_cast<FrameRule>(known.value);
    if (rule.kind >= FrameRule::kOutermost) return rule.kind == FrameRule::kOutermost;
    const std::uintptr_t base = rule.kind == FrameRule::kFromStackPointer ? frame.stack_pointer : frame.frame_pointer;
    const std::uintptr_t top = base + rule.frame_offset;
    if (top <= frame.stack_pointer) return true;  // The stack was switched, or the table is wrong.
    frame.stack_pointer = top;
    frame.address = without_signature(load(top - rule.return_address_offset));
    if (rule.frame_pointer_offset != 0) frame.frame_pointer = load(top - rule.frame_pointer_offset);
    if (frame.address == 0 || !collector.add(frame.address)) return true;
  }
}

std::uint64_t Unwinder::packed_rule_at(std::uintptr_t return_address) {
  if (const std::uint64_t cached = rules_.find(return_address)) return cached;
  const auto packed = std::bit_cast<std::uint64_t>(frame_rule_at(return_address));
  rules_.store(return_address, packed);
  return packed;
}

void Unwinder::capture(const void* innermost, CallStack& stack) {
  const auto first = reinterpret_cast<std::uintptr_t>(innermost);
  if (unloading() || !walk_with_rules(first, stack)) walk_with_libgcc({first, stack});
  if (stack.depth == 0) stack.push(first);
}

}  // namespace thimble::heap
