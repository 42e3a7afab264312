#include "heap/probe/module_map.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#include <atomic>
#include <bit>
#include <climits>
#include <cstring>
#include <iterator>

#include "heap/core/record_space.h"

namespace thimble::heap {

struct ModuleMap::Loaded {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  std::uintptr_t bias = 0;
  const char* name = nullptr;  // Empty for the program itself.
  std::span<const Elf64_Phdr> segments;
};

namespace {

using Loaded = ModuleMap::Loaded;

#if __GLIBC_PREREQ(2, 35)

// Takes no lock, so it cannot deadlock with dlopen or fork.
Loaded find_loaded(std::uintptr_t address) {
  dl_find_object found{};
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) return {};
  const link_map& map = *found.dlfo_link_map;
  Loaded loaded = {reinterpret_cast<std::uintptr_t>(found.dlfo_map_start),
                   reinterpret_cast<std::uintptr_t>(found.dlfo_map_end),
                   map.l_addr,
                   map.l_name,
                   {}};
  const auto* const file = static_cast<const Elf64_Ehdr*>(found.dlfo_map_start);
  if (map.l_prev == nullptr && *map.l_name == '\0') {
    loaded.segments = {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  } else if (std::memcmp(file->e_ident, ELFMAG, SELFMAG) == 0 && file->e_phoff == sizeof *file) {
    loaded.segments = {reinterpret_cast<const Elf64_Phdr*>(file + 1), file->e_phnum};
  }
  return loaded;
}

#else

Loaded find_loaded(std::uintptr_t address) {
  Loaded result = {address};
  const auto visit = [](dl_phdr_info* info, std::size_t, void* data) {
    Loaded& loaded = *static_cast<Loaded*>(data);
    const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
    for (const Elf64_Phdr& segment : segments) {
      const std::uintptr_t begin = info->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || loaded.begin - begin >= segment.p_memsz) continue;
      loaded = {begin, begin + segment.p_memsz, info->dlpi_addr, info->dlpi_name, segments};
      return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(visit, &result) != 0 ? result : Loaded{};
}

#endif

std::uint64_t hash_of(const char* text) {
  const std::size_t length = std::strlen(text);
  std::uint64_t hash = length;
  for (std::size_t at = 0; at < length; at += sizeof hash) {
    std::uint64_t part = 0;
    std::memcpy(&part, text + at, length - at < sizeof part ? length - at : sizeof part);
    hash = (std::rotl(hash, 29) ^ part) * 0xff51afd7ed558ccd;
  }
  return hash;
}

void copy_build_id(const Loaded& loaded, record::Module& module) {
  for (const Elf64_Phdr& segment : loaded.segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* const notes = reinterpret_cast<const char*>(loaded.bias + segment.p_vaddr);
    const auto padded = [&](std::size_t bytes) { return segment.p_align == 8 ? (bytes + 7) & ~7 : (bytes + 3) & ~3; };
    for (std::size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment.p_filesz;) {
      const auto& note = *reinterpret_cast<const Elf64_Nhdr*>(notes + at);
      const std::size_t content = padded(at + sizeof note + note.n_namesz);
      at = padded(content + note.n_descsz);
      if (at > segment.p_filesz || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof "GNU") continue;
      if (std::memcmp(&note + 1, "GNU", sizeof "GNU") != 0 || note.n_descsz > sizeof module.build_id) continue;
      std::memcpy(module.build_id, notes + content, note.n_descsz);
      module.build_id_bytes = note.n_descsz;
      return;
    }
  }
}

// Writes an absolute path and a zero to the 2 * PATH_MAX bytes at `out`, and returns the place of the zero.
char* write_path(const char* name, char* out) {
  if (*name == '\0') {
    const long length = system_call(SYS_readlinkat, AT_FDCWD, word("/proc/self/exe"), word(out), PATH_MAX);
    return stpcpy(out + (length > 0 ? length : 0), "");
  }
  if (*name != '/' && std::strchr(name, '/') != nullptr && system_call(SYS_getcwd, word(out), PATH_MAX) > 0) {
    out = stpcpy(out + std::strlen(out), "/");
  }
  const std::size_t length = strnlen(name, PATH_MAX - 1);
  return stpcpy(static_cast<char*>(mempcpy(out, name, length)), "");
}

}  // namespace

void ModuleMap::look_up(record::Header& header, std::span<const std::uintptr_t> stack, std::uint32_t* modules,
                        std::size_t page_bytes) {
  Loaded loaded;
  std::uint32_t index = record::kNoModule;
  for (const std::uintptr_t return_address : stack) {
    if (return_address >= record::kScriptBit || return_address == record::kMappingAddress) {
      *modules++ = return_address == record::kMappingAddress ? record::kMappingModule : record::kScriptModule;
      continue;
    }
    const std::uintptr_t call = return_address - 1;
    if (call < loaded.begin || call >= loaded.end) {
      loaded = find_loaded(call);
      index = loaded.name == nullptr ? record::kNoModule : index_of(header, loaded, page_bytes);
    }
    *modules++ = index;
  }
}

std::uint32_t ModuleMap::index_of(record::Header& header, const Loaded& loaded, std::size_t page_bytes) {
  const Locked locked(header.text_lock);
  if (!locked) return record::kNoModule;
  auto* const modules = record::items<record::Module>(header, header.modules);
  const std::uint32_t count = header.modules.count;
  for (std::uint32_t i = 0; i < count; ++i) {
    if (modules[i].bias == loaded.bias && name_hashes_[i] == hash_of(loaded.name)) return i;
  }
  if (count == std::size(name_hashes_) || !record::has_room<record::Module>(header, header.modules, 1, page_bytes) ||
      !record::has_room<char>(header, header.text, 2 * PATH_MAX, page_bytes)) {
    return record::kNoModule;
  }
  char* const text = record::items<char>(header, header.text);
  modules[count] = {loaded.bias, header.text.count};
  copy_build_id(loaded, modules[count]);
  header.text.count = write_path(loaded.name, text + header.text.count) + 1 - text;
  name_hashes_[count] = hash_of(loaded.name);
  return std::atomic_ref(header.modules.count).fetch_add(1, std::memory_order_release);
}

}  // namespace thimble::heap
