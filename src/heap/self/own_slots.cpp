// The loader's lock is never taken under ours: a library's constructor holds it, and may call the hooked dlopen().
#include "heap/self/own_slots.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "base/own_modules.h"
#include "heap/attach/hook_plan.h"
#include "heap/core/record_layout.h"
#include "heap/self/own_entries.h"

namespace thimble::heap {
namespace {

struct Patch {
  std::uintptr_t address;
  std::uintptr_t original;
  std::uintptr_t hook;
};

struct Release {
  void operator()(void* handle) const { dlclose(handle); }
};

struct Module {
  std::unique_ptr<void, Release> pin;
  OwnModule own;
  LoadedModule loaded;
  std::vector<Patch> patches;
};

struct Gap {
  std::string text;
  bool still_applies;
};

struct Slots {
  std::mutex mutex;
  bool is_hooked = false;
  std::map<Link, Module> modules;
  std::vector<Gap> gaps;
};

// Never destroyed, as threads may allocate while the process exits.
Slots*& slots() {
  static auto* current = new Slots;
  return current;
}

const RemoteMemory& own_memory() {
  static const auto* memory = new RemoteMemory(RemoteMemory::own());
  return *memory;
}

Link link_of(const OwnModule& module) { return {module.bias, 0, module.path}; }

// Not through our own slot, which is hooked too. Null if dlopen() came after the program, and then it is not hooked.
constinit decltype(&dlopen) real_dlopen = nullptr;

HookPlan make_plan() {
  std::vector<LoadedModule> lasting;
  for (OwnModule& each : own_modules()) {
    lasting.emplace_back(own_memory(), link_of(each), std::move(each.segments));
    if (real_dlopen == nullptr) real_dlopen = reinterpret_cast<decltype(&dlopen)>(lasting.back().definition("dlopen"));
    if (each.bias != 0 && each.bias == getauxval(AT_BASE)) break;
  }
  HookPlan plan = plan_functions(lasting);
  set_own_definitions(plan.control);
  return plan;
}

const HookPlan& hook_plan() {
  static const auto* plan = new HookPlan(make_plan());
  return *plan;
}

void hook_new_modules(bool are_late);

[[gnu::noinline]] void* open_and_hook(const char* name, int flags) {
  void* const handle = real_dlopen(name, flags);
  if (handle == nullptr) return nullptr;
  const Uncounted ours;
  const int saved_errno = errno;
  try {
    hook_new_modules(true);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next reading tries again, and may throw.
  }
  errno = saved_errno;
  return handle;
}

// dlopen() looks for a bare name, or expands $ORIGIN, on behalf of its caller. Those calls must be jumps, which this
// file is optimised for in every kind of build.
void* hooked_dlopen(const char* name, int flags) {
  const bool is_plain_path = name != nullptr && std::strchr(name, '/') != nullptr && std::strchr(name, '$') == nullptr;
  return is_plain_path ? open_and_hook(name, flags) : real_dlopen(name, flags);
}

// A library's DT_RPATH also serves the dependencies of what it opens, and would be lost if we opened that instead.
bool may_open_for(const LoadedModule& module) {
  return real_dlopen != nullptr && (module.link().name.empty() || !module.has_inherited_search_path());
}

bool patch(Module& module) {
  const HookPlan& plan = hook_plan();
  const LoadedModule& loaded = module.loaded;
  if (loaded.contains(plan.allocator_address)) return true;
  const auto is_wanted = [&](std::string_view symbol) {
    return plan.hooks.contains(symbol) || (symbol == "dlopen" && may_open_for(loaded));
  };
  for (const Slot& slot : loaded.slots(is_wanted)) {
    auto definition = reinterpret_cast<std::uintptr_t>(real_dlopen);
    auto entry = reinterpret_cast<std::uintptr_t>(&hooked_dlopen);
    if (const auto hook = plan.hooks.find(slot.symbol); hook != plan.hooks.end()) {
      definition = hook->second.definition;
      entry = own_entry(hook->second.entry);
    }
    const std::uintptr_t value = slot_at(slot.address);
    const bool is_unbound = loaded.may_bind(slot, definition) && loaded.contains(value);
    if (value != definition && !is_unbound) continue;
    if (!module.own.change_slot(slot.address, value, entry)) return false;
    module.patches.push_back({slot.address, value, entry});
  }
  return true;
}

// Opening a library waits until any other thread has finished loading it. Null if it has gone since it was listed.
std::unique_ptr<void, Release> pin(const Link& link) {
  const char* const name = link.name.empty() ? nullptr : link.name.c_str();
  constexpr int kFlags = RTLD_LAZY | RTLD_NOLOAD;
  std::unique_ptr<void, Release> handle(real_dlopen != nullptr ? real_dlopen(name, kFlags) : dlopen(name, kFlags));
  link_map* opened = nullptr;
  if (handle && dlinfo(handle.get(), RTLD_DI_LINKMAP, static_cast<void*>(&opened)) == 0 && opened->l_addr == link.bias)
    return handle;
  dlerror();
  return nullptr;
}

void hook_new_modules(bool are_late) {
  Slots& all = *slots();
  if (const std::lock_guard lock(all.mutex); !all.is_hooked) return;
  for (const OwnModule& each : own_modules()) {
    const Link link = link_of(each);
    const auto is_due = [&] { return all.is_hooked && !all.modules.contains(link); };
    if (const std::lock_guard lock(all.mutex); !is_due()) continue;
    auto handle = pin(link);
    const std::lock_guard lock(all.mutex);
    if (!handle || !is_due()) continue;
    Module fresh{std::move(handle), each, {own_memory(), link, each.segments}, {}};
    Module& module = all.modules.emplace(link, std::move(fresh)).first->second;
    const std::string name = link.name.empty() ? "the program" : link.name;
    if (!patch(module)) {
      all.gaps.push_back({format("Calls from {}, which could not be hooked.", name), true});
    } else if (are_late && !module.patches.empty()) {
      all.gaps.push_back({format("The first calls from {}, which was hooked late.", name), false});
    }
  }
}

}  // namespace

void hook_own_slots() {
  bool has_own_allocator = false;
  try {
    has_own_allocator = (hook_plan().record_flags & record::kOwnAllocator) != 0;
  } catch (const Error& error) {
    fail("cannot measure this process: {}", error.what());
  }
  {
    const std::lock_guard lock(slots()->mutex);
    slots()->is_hooked = true;
    if (has_own_allocator) slots()->gaps.push_back({"Calls from the program, which has its own malloc.", true});
  }
  hook_new_modules(false);
}

void restore_own_slots() noexcept {
  std::map<Link, Module> modules;  // Unpinned once the lock is released.
  const std::lock_guard lock(slots()->mutex);
  slots()->is_hooked = false;
  slots()->gaps.clear();
  modules.swap(slots()->modules);
  for (const auto& [link, module] : modules) {
    for (const Patch& each : module.patches) module.own.change_slot(each.address, each.hook, each.original);
  }
}

void forget_own_slots() {
  if (slots()->is_hooked) slots() = new Slots;
}

std::vector<std::string> own_slot_gaps(std::size_t first) {
  hook_new_modules(true);
  const std::lock_guard lock(slots()->mutex);
  std::vector<std::string> sentences;
  for (std::size_t i = 0; const Gap& gap : slots()->gaps) {
    if (i++ >= first || gap.still_applies) sentences.push_back(gap.text);
  }
  return sentences;
}

}  // namespace thimble::heap
