// The program and libraries of a running process, read from its memory: their files may have been replaced since.
#pragma once

#include <elf.h>
#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "heap/proc/remote_memory.h"

namespace thimble::heap {

// An entry of the dynamic loader's list.
struct Link {
  std::uint64_t bias = 0;
  std::uint64_t dynamic = 0;
  std::string name;  // Empty for the program.

  auto operator<=>(const Link&) const = default;
};

// A word of the GOT, through which a module calls a function of another's.
struct Slot {
  std::uint64_t address;
  std::string symbol;
  bool is_lazy;  // It may still lead to the loader, by way of the module's own PLT.
};

class LoadedModule {
 public:
  LoadedModule(const RemoteMemory& memory, Link link, std::vector<Elf64_Phdr> segments);

  const Link& link() const { return link_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  bool contains(std::uint64_t address) const;
  std::string build_id() const;

  // The address of a function that it exports, or 0.
  std::uint64_t definition(std::string_view symbol) const;
  std::vector<Slot> slots(FunctionRef<bool(std::string_view symbol)> wanted) const;
  // Whether the loader would choose `address` for the slot, if it is still unbound.
  bool may_bind(const Slot& slot, std::uint64_t address) const;
  bool has_inherited_search_path() const { return dynamic_.contains(DT_RPATH) && !dynamic_.contains(DT_RUNPATH); }

 private:
  std::uint64_t value(std::int64_t tag) const;
  std::uint64_t table(std::int64_t tag) const;
  Elf64_Sym symbol_at(std::uint32_t index) const;
  std::vector<std::uint32_t> candidates(std::string_view symbol) const;

  const RemoteMemory* memory_;
  Link link_;
  std::vector<Elf64_Phdr> segments_;
  std::map<std::int64_t, std::uint64_t> dynamic_;
};

class ModuleList {
 public:
  // Throws for a program that has no dynamic loader.
  ModuleList(pid_t pid, const RemoteMemory& memory);

  // In the order in which symbols are searched. Nothing while the loader is changing the list.
  std::optional<std::vector<Link>> links() const;
  LoadedModule open(const Link& link) const;

  // Modules up to and including the loader came with the program, and are never unloaded.
  bool is_loader(const Link& link) const { return link.bias == loader_bias_; }

 private:
  const RemoteMemory& memory_;
  std::vector<Elf64_Phdr> program_segments_;
  std::uint64_t loader_bias_ = 0;
  std::uint64_t debug_entry_ = 0;
};

}  // namespace thimble::heap
