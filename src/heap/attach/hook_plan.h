// Which of a process's functions to hook, and where the bootstrap goes. It depends only on the modules that are never
// unloaded, so a later attach comes to the same plan, and finds what an earlier one left.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "heap/agent/control.h"
#include "heap/attach/loaded_module.h"

namespace thimble::heap {

struct Hook {
  agent::Entry entry;
  std::uint64_t definition;
};

struct HookPlan {
  std::map<std::string, Hook, std::less<>> hooks;  // By symbol.
  agent::Control control{};                        // With `next` and `unhooked` filled in.
  std::uint32_t record_flags = 0;
  // Inside an allocator that is not the C library's. Its calls to itself would be counted twice.
  std::uint64_t allocator_address = 0;
  std::uint64_t find_object_address = 0;  // Of _dl_find_object, which glibc has from 2.35 on.
  std::uint64_t bootstrap_address = 0;
  std::uint64_t control_address = 0;

  std::uint64_t stub_of(const Hook& hook) const {
    return bootstrap_address + agent::kFirstStub + static_cast<std::size_t>(hook.entry) * agent::kStubBytes;
  }
};

// `lasting` runs from the program to the dynamic loader. The first leaves out where the bootstrap goes.
HookPlan plan_functions(const std::vector<LoadedModule>& lasting);
HookPlan plan_hooks(const std::vector<LoadedModule>& lasting, std::size_t bootstrap_bytes);

}  // namespace thimble::heap
