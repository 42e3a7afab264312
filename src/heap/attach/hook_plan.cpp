#include "heap/attach/hook_plan.h"

#include <algorithm>
#include <span>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/pages.h"
#include "heap/core/record_layout.h"

namespace thimble::heap {
namespace {

using agent::Entry;

struct Definition {
  const LoadedModule* module = nullptr;
  std::uint64_t address = 0;
};

class Planner {
 public:
  explicit Planner(const std::vector<LoadedModule>& modules)
      : modules_(modules), allocator_(find("malloc").module), c_library_(find("__libc_start_main").module) {
    if (allocator_ == nullptr || find("free").module != allocator_)
      fail("it has no malloc and free that belong together");
    for (const char* sanitizer : {"__asan_init", "__tsan_init", "__msan_init", "__hwasan_init"}) {
      if (allocator_->definition(sanitizer) != 0)
        fail("it runs under a sanitizer, which checks how each block is freed");
    }
  }

  HookPlan plan() {
    for (std::size_t i = 0; i < kFunctionCount; ++i) plan_.control.next[i] = find(kFunctionNames[i]).address;
    plan_.control.next[static_cast<int>(Function::kUsableSize)] = allocator_->definition("malloc_usable_size");
    if (allocator_ != c_library_) {
      plan_.record_flags |= allocator_ == modules_.data() ? record::kOwnAllocator : record::kOtherAllocator;
      plan_.allocator_address = find("malloc").address;
    }
    plan_.find_object_address = find("_dl_find_object").address;
    add_c_functions();
    add_operators();
    return plan_;
  }

 private:
  Definition find(std::string_view symbol) const {
    for (const LoadedModule& module : modules_) {
      if (const std::uint64_t address = module.definition(symbol)) return {&module, address};
    }
    return {};
  }

  // An entry's first symbol is the one that it stands for. Later ones do the same by another name.
  void add(Entry entry, const char* symbol) {
    const std::uint64_t address = find(symbol).address;
    if (address == 0) return;
    plan_.hooks[symbol] = {entry, address};
    std::uint64_t& unhooked = plan_.control.unhooked[static_cast<int>(entry)];
    if (unhooked == 0) unhooked = address;
  }

  // For functions that the agent does by itself, and so only where it knows what they do.
  void add_if_ordinary(Entry entry, const char* symbol) {
    const LoadedModule* const owner = find(symbol).module;
    if (owner == allocator_ || owner == c_library_) add(entry, symbol);
  }

  void add_c_functions() {
    add(Entry::kMalloc, "malloc");
    add(Entry::kCalloc, "calloc");
    add(Entry::kRealloc, "realloc");
    add(Entry::kFree, "free");
    add(Entry::kPosixMemalign, "posix_memalign");
    add(Entry::kAlignedAlloc, "aligned_alloc");
    add(Entry::kMemalign, "memalign");
    add(Entry::kValloc, "valloc");
    add(Entry::kPvalloc, "pvalloc");
    add(Entry::kMmap, "mmap");
    add(Entry::kMunmap, "munmap");
    add(Entry::kMremap, "mremap");
    add_if_ordinary(Entry::kMmap, "mmap64");
    add_if_ordinary(Entry::kFree, "free_sized");
    add_if_ordinary(Entry::kFree, "free_aligned_sized");
    add_if_ordinary(Entry::kReallocarray, "reallocarray");
    add_if_ordinary(Entry::kStrdup, "strdup");
    add_if_ordinary(Entry::kStrndup, "strndup");
  }

  // The standard library's operators and an allocator's are malloc and free by other names. Any others are left alone.
  void add_operators() {
    for (const char* symbol : kOperatorNames) {
      const LoadedModule* const owner = find(symbol).module;
      if (owner == nullptr || owner == allocator_) continue;
      const std::string& path = owner->link().name;
      if (path.find("libstdc++.so") != std::string::npos || path.find("libc++") != std::string::npos) continue;
      plan_.record_flags |= record::kOwnOperators;
      return;
    }
    if (find(kOperatorNames[0]).module == nullptr || find("posix_memalign").module != allocator_) return;
    // Each form for objects is followed by that for arrays.
    constexpr Entry kNewEntries[] = {Entry::kNew, Entry::kNewOrNull, Entry::kAlignedNew, Entry::kAlignedNewOrNull};
    for (std::size_t i = 0; i < kOperatorCount; ++i) {
      add(i < kOperatorNewCount ? kNewEntries[i / 2] : Entry::kFree, kOperatorNames[i]);
    }
  }

  const std::vector<LoadedModule>& modules_;
  const LoadedModule* allocator_;
  const LoadedModule* c_library_;
  HookPlan plan_;
};

// The end of a segment's last page, which is mapped and which nothing uses. 0 if it is too small.
std::uint64_t spare_room(const LoadedModule& module, std::uint32_t flags, std::size_t bytes) {
  const std::vector<Elf64_Phdr>& segments = module.segments();
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || segment.p_flags != flags) continue;
    const std::uint64_t used_end = segment.p_vaddr + segment.p_memsz;
    const std::uint64_t page_end = round_up(used_end, page_bytes());
    const bool shared = std::any_of(segments.begin(), segments.end(), [&](const Elf64_Phdr& other) {
      return other.p_type == PT_LOAD && other.p_vaddr >= used_end && other.p_vaddr < page_end;
    });
    if (!shared && page_end - used_end >= round_up(bytes, 16))
      return module.link().bias + page_end - round_up(bytes, 16);
  }
  return 0;
}

// From the last module back, so the C library is tried before the program, which might use what follows its data.
std::uint64_t find_room(std::span<const LoadedModule> modules, std::uint32_t flags, std::size_t bytes) {
  for (auto module = modules.rbegin(); module != modules.rend(); ++module) {
    const std::string& name = module->link().name;
    const bool is_the_kernels = !name.empty() && name.find('/') == std::string::npos;
    if (const std::uint64_t address = is_the_kernels ? 0 : spare_room(*module, flags, bytes)) return address;
  }
  fail("neither it nor its libraries have {} spare bytes at the end of a page; try `thimble mem run`", bytes);
}

}  // namespace

HookPlan plan_functions(const std::vector<LoadedModule>& lasting) { return Planner(lasting).plan(); }

HookPlan plan_hooks(const std::vector<LoadedModule>& lasting, std::size_t bootstrap_bytes) {
  HookPlan plan = plan_functions(lasting);
  plan.bootstrap_address = find_room(lasting, PF_R | PF_X, bootstrap_bytes);
  // The loader's first allocations come from the end of its own data.
  plan.control_address = find_room(std::span(lasting).first(lasting.size() - 1), PF_R | PF_W, sizeof(agent::Control));
  return plan;
}

}  // namespace thimble::heap
