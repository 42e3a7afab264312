// A library loaded with RTLD_DEEPBIND looks in its own dependencies first, finds the C library's malloc, and never
// meets the probe. So before the first such load, the C library's own symbol table is made to name the hooks. That
// covers the library's constructors and lazy binding too, and changes nothing else about how it is bound.
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <span>

#include "heap/core/route.h"
#include "heap/preload/interposer.h"
#include "heap/probe/probe.h"
#include "thimble/export.h"

namespace thimble::heap {
namespace {

class SymbolTable {
 public:
  explicit SymbolTable(void* library) {
    link_map* map = nullptr;
    if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return;
    bias_ = map->l_addr;
    for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
      // glibc adds the bias to these entries where it may write to them.
      const std::uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < bias_ ? bias_ : 0);
      if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<Elf64_Sym*>(address);
      if (entry->d_tag == DT_STRTAB) names_ = reinterpret_cast<const char*>(address);
      if (entry->d_tag == DT_GNU_HASH) hashes_ = reinterpret_cast<const std::uint32_t*>(address);
    }
  }

  // The entry that defines `name` at `address`, or null.
  Elf64_Sym* find(const char* name, const void* address) const {
    if (hashes_ == nullptr) return nullptr;
    std::uint32_t hash = 5381;
    for (const char* c = name; *c != '\0'; ++c) hash = hash * 33 + static_cast<unsigned char>(*c);
    const std::uint32_t bucket_count = hashes_[0];
    const std::uint32_t* const buckets = hashes_ + 4 + 2 * hashes_[2];
    for (std::uint32_t i = buckets[hash % bucket_count]; i != 0; ++i) {
      Elf64_Sym& symbol = symbols_[i];
      const bool is_there = bias_ + symbol.st_value == reinterpret_cast<std::uintptr_t>(address);
      if (is_there && std::strcmp(names_ + symbol.st_name, name) == 0) return &symbol;
      if ((buckets[bucket_count + i - hashes_[1]] & 1) != 0) break;
    }
    return nullptr;
  }

  bool point(Elf64_Sym& symbol, const void* address) const {
    const std::uintptr_t page_bytes = getauxval(AT_PAGESZ);
    const long page = word(&symbol.st_value) & -page_bytes;
    const int protection = protection_at(word(&symbol) - bias_);
    if (system_call(SYS_mprotect, page, page_bytes, protection | PROT_WRITE) != 0) return false;
    std::atomic_ref(symbol.st_value).store(reinterpret_cast<std::uintptr_t>(address) - bias_);
    system_call(SYS_mprotect, page, page_bytes, protection);
    return true;
  }

 private:
  // On aarch64 the table shares its pages with code.
  int protection_at(std::uintptr_t offset) const {
    const auto* const file = reinterpret_cast<const Elf64_Ehdr*>(bias_);
    int protection = PROT_READ;
    for (const auto& segment : std::span(reinterpret_cast<const Elf64_Phdr*>(bias_ + file->e_phoff), file->e_phnum)) {
      if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
      if ((segment.p_flags & PF_X) != 0) protection |= PROT_EXEC;
      if ((segment.p_flags & PF_W) != 0) protection |= PROT_WRITE;
    }
    return protection;
  }

  std::uintptr_t bias_ = 0;
  Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
  const std::uint32_t* hashes_ = nullptr;
};

using Open = void* (*)(const char*, int);

// Only where a hook passes its calls straight to the C library. Otherwise the plug-in would change allocators.
bool lead_c_library_to_hooks(Open open) {
  Dl_info own{};
  if (dladdr(reinterpret_cast<void*>(&lead_c_library_to_hooks), &own) == 0) return false;
  void* const probe = open(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  const SymbolTable table(open("libc.so.6", RTLD_LAZY | RTLD_NOLOAD));
  if (probe == nullptr || table.find("malloc", route::next(Function::kMalloc)) == nullptr) return false;
  const auto lead = [&](const char* name, Function function) {
    Elf64_Sym* const symbol = table.find(name, route::next(function));
    return symbol == nullptr || table.point(*symbol, dlsym(probe, name));
  };
  bool all = lead("mmap64", Function::kMmap);
  for (int i = 0; i < static_cast<int>(Function::kUsableSize); ++i) all &= lead(kFunctionNames[i], Function{i});
  return all;
}

[[gnu::noinline]] void prepare_deep_binding(Open open) {
  static std::atomic<bool> tried;
  static std::atomic<bool> failed;
  const int saved_errno = errno;
  if (!tried.exchange(true)) {
    interposer::allocator_flags();
    const interposer::Busy ours;
    failed = !lead_c_library_to_hooks(open);
  }
  if (failed) set_record_flag(record::kDeepBinding);
  errno = saved_errno;
}

[[gnu::noinline]] void* find_next(std::atomic<void*>& next, const char* name) {
  const interposer::Busy ours;
  if (next == nullptr) next = dlsym(RTLD_NEXT, name);
  return next;
}

}  // namespace

// Both must end in a jump, and leave no frame of ours: the loader searches the paths of whoever it will return to.
extern "C" {

THIMBLE_API void* dlopen(const char* path, int mode) noexcept {
  static std::atomic<void*> next;
  const auto open = reinterpret_cast<void* (*)(const char*, int) noexcept>(find_next(next, "dlopen"));
  if ((mode & RTLD_DEEPBIND) != 0) prepare_deep_binding(open);
  return open(path, mode);
}

THIMBLE_API void* dlmopen(Lmid_t space, const char* path, int mode) noexcept {
  static std::atomic<void*> next;
  static std::atomic<void*> next_open;
  if (space != LM_ID_BASE) {
    set_record_flag(record::kOtherNamespace);
  } else if ((mode & RTLD_DEEPBIND) != 0) {
    prepare_deep_binding(reinterpret_cast<Open>(find_next(next_open, "dlopen")));
  }
  return reinterpret_cast<void* (*)(Lmid_t, const char*, int) noexcept>(find_next(next, "dlmopen"))(space, path, mode);
}

}  // extern "C"
}  // namespace thimble::heap
