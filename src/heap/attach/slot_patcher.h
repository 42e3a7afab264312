// Points a process's GOT slots at the bootstrap's stubs, and back.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "heap/attach/hook_plan.h"
#include "heap/attach/loaded_module.h"
#include "heap/profile/record_reader.h"

namespace thimble::heap {

class SlotPatcher {
 public:
  SlotPatcher(pid_t pid, const RemoteMemory& memory, const ModuleList& list, const HookPlan& plan)
      : pid_(pid), memory_(memory), list_(list), plan_(plan) {}

  // Call again for modules that were loaded since, and for slots that lazy binding has overwritten.
  void hook(const std::vector<Link>& links);
  void restore(const std::vector<Link>& links);

  // Of any module seen so far, or null.
  const ModuleFile* file_at(std::uint64_t address) const;
  std::vector<std::string> not_seen() const;

 private:
  struct Patch {
    std::uint64_t address;
    std::uint64_t stub;
    std::uint64_t definition;
    std::uint64_t original;
    bool may_bind;  // If it is still unbound, the loader would choose `definition`.
  };

  struct Module {
    LoadedModule loaded;
    ModuleFile file;
    std::vector<Patch> patches;
  };

  struct Write {
    std::uint64_t address;
    std::uint64_t from;
    std::uint64_t to;
  };

  Module* module_of(const Link& link);
  std::string path_of(const Link& link) const;
  std::uint64_t value_at(std::uint64_t address) const;
  void apply(const std::vector<Write>& writes) const;

  pid_t pid_;
  const RemoteMemory& memory_;
  const ModuleList& list_;
  const HookPlan& plan_;
  std::map<Link, Module> modules_;
  bool started_ = false;
  std::set<std::string> late_;
  std::set<std::string> unreadable_;
};

}  // namespace thimble::heap
