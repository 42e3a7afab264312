#include "heap/agent/unwinder.h"

#include <bit>
#include <cerrno>

#include "heap/agent/image.h"
#include "heap/core/system_call.h"
#include "heap/unwind/frame_rule.h"
#include "heap/unwind/registers.h"

// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): the linker makes it.
extern "C" [[gnu::visibility("hidden")]] const char thimble_unwind_index[];

namespace thimble::heap::agent {
namespace {

// glibc's struct dl_find_object on both supported machines, which older headers lack.
struct FoundObject {
  std::uint64_t flags;
  void* begin;
  void* end;
  void* link_map;
  const void* unwind_index;
  std::uint64_t reserved[7];
};

FrameRule rule_at(std::uintptr_t return_address) {
  if (return_address - reinterpret_cast<std::uintptr_t>(&thimble_image) < kLargestImageBytes) {
    return frame_rule_by_index(thimble_unwind_index, return_address);
  }
  FoundObject found{};
  const auto find = reinterpret_cast<int (*)(std::uintptr_t, FoundObject*)>(control().request.find_object);
  if (find == nullptr || find(return_address - 1, &found) != 0 || found.unwind_index == nullptr) {
    return {FrameRule::kOutermost};
  }
  return frame_rule_by_index(found.unwind_index, return_address);
}

class CheckedStack {
 public:
  explicit CheckedStack(std::uintptr_t stack_pointer) : page_(stack_pointer & -control().page_bytes) {}

  bool read(std::uintptr_t address, std::uintptr_t& value) {
    if (address % sizeof value != 0) return false;
    if (const std::uintptr_t page = address & -control().page_bytes; page != page_) {
      // The kernel reads the set before it finds that there is no such operation, and so changes nothing.
      if (page == 0 || system_call(SYS_rt_sigprocmask, -1, static_cast<long>(address), 0, 8) != -EINVAL) return false;
      page_ = page;
    }
    value = word_at(address);
    return true;
  }

 private:
  std::uintptr_t page_;  // Known to be readable.
};

}  // namespace

[[gnu::noinline]] void capture_stack(const void* innermost, RuleCache& rules, CallStack& stack) {
  const auto first = reinterpret_cast<std::uintptr_t>(innermost);
  Registers frame = current_registers();
  for (CheckedStack memory(frame.stack_pointer); stack.depth < CallStack::kDeepest;) {
    std::uint64_t packed = rules.find(frame.address);
    if (packed == 0) {
      packed = std::bit_cast<std::uint64_t>(rule_at(frame.address));
      rules.store(frame.address, packed);
    }
    const auto rule = std::bit_cast<FrameRule>(packed);
    const std::uintptr_t base = rule.kind == FrameRule::kFromStackPointer ? frame.stack_pointer : frame.frame_pointer;
    const std::uintptr_t top = base + rule.frame_offset;
    if (rule.kind >= FrameRule::kOutermost || top <= frame.stack_pointer) break;
    if (rule.frame_pointer_offset != 0 && !memory.read(top - rule.frame_pointer_offset, frame.frame_pointer)) break;
    if (!memory.read(top - rule.return_address_offset, frame.address)) break;
    frame.stack_pointer = top;
    frame.address = without_signature(frame.address);
    if (frame.address < control().page_bytes) break;
    if (stack.depth > 0 || frame.address == first) stack.push(frame.address);
  }
  if (stack.depth == 0) stack.push(first);
}

}  // namespace thimble::heap::agent
