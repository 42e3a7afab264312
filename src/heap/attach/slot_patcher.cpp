#include "heap/attach/slot_patcher.h"

#include "base/error.h"
#include "heap/attach/paused_threads.h"
#include "heap/proc/proc_files.h"

namespace thimble::heap {

void SlotPatcher::hook(const std::vector<Link>& links) {
  std::vector<Write> writes;
  for (const Link& link : links) {
    Module* const module = module_of(link);
    if (module == nullptr) continue;
    for (Patch& patch : module->patches) {
      const std::uint64_t value = value_at(patch.address);
      // Any other value is somebody else's hook, or the program's own PLT, which leads to a slot of ours anyway.
      const bool unbound = patch.may_bind && module->loaded.contains(value);
      if (value == patch.stub || (value != patch.definition && !unbound)) continue;
      patch.original = value;
      writes.push_back({patch.address, value, patch.stub});
      if (started_) late_.insert(module->file.path);
    }
  }
  apply(writes);
  started_ = true;
}

void SlotPatcher::restore(const std::vector<Link>& links) {
  std::vector<Write> writes;
  for (const Link& link : links) {
    const auto found = modules_.find(link);
    if (found == modules_.end()) continue;
    for (const Patch& patch : found->second.patches) {
      if (value_at(patch.address) == patch.stub) writes.push_back({patch.address, patch.stub, patch.original});
    }
  }
  apply(writes);
}

const ModuleFile* SlotPatcher::file_at(std::uint64_t address) const {
  const ModuleFile* file = nullptr;
  for (const auto& [link, module] : modules_) {
    if (!module.loaded.contains(address)) continue;
    if (file != nullptr) return nullptr;  // Two have been there in turn.
    file = &module.file;
  }
  return file;
}

std::vector<std::string> SlotPatcher::not_seen() const {
  std::vector<std::string> gaps;
  gaps.reserve(late_.size() + unreadable_.size());
  for (const std::string& path : late_) gaps.push_back(format("The first calls from {}, which was hooked late.", path));
  for (const std::string& path : unreadable_) gaps.push_back(format("Calls from {}, which could not be hooked.", path));
  return gaps;
}

SlotPatcher::Module* SlotPatcher::module_of(const Link& link) {
  if (const auto found = modules_.find(link); found != modules_.end()) return &found->second;
  try {
    Module module = {list_.open(link)};
    module.file = {path_of(link), module.loaded.build_id(), link.bias};
    const auto wanted = [this](std::string_view symbol) { return plan_.hooks.contains(symbol); };
    if (!module.loaded.contains(plan_.allocator_address)) {
      for (const Slot& slot : module.loaded.slots(wanted)) {
        const Hook& hook = plan_.hooks.at(slot.symbol);
        const bool may_bind = module.loaded.may_bind(slot, hook.definition);
        module.patches.push_back({slot.address, plan_.stub_of(hook), hook.definition, hook.definition, may_bind});
      }
    }
    unreadable_.erase(link.name);
    return &modules_.emplace(link, std::move(module)).first->second;
  } catch (const Error&) {
    unreadable_.insert(link.name);
    return nullptr;
  }
}

// The loader knows the program by no name, and a library by the one it was asked for, which may be relative.
std::string SlotPatcher::path_of(const Link& link) const {
  if (link.name.starts_with('/')) return link.name;
  const std::string text = read_proc_file(pid_, "maps");
  for (const Mapping& mapping : parse_mappings(text)) {
    if (link.dynamic >= mapping.begin && link.dynamic < mapping.end) return mapping.name;
  }
  return link.name;
}

// 0 if the module has just been unloaded.
std::uint64_t SlotPatcher::value_at(std::uint64_t address) const {
  std::uint64_t value = 0;
  return memory_.try_read(address, std::as_writable_bytes(std::span(&value, 1))) ? value : 0;
}

void SlotPatcher::apply(const std::vector<Write>& writes) const {
  if (writes.empty()) return;
  const PausedThreads paused(pid_);
  for (const Write& write : writes) {
    if (value_at(write.address) == write.from) memory_.write_value(write.address, write.to);
  }
}

}  // namespace thimble::heap
