#include "base/own_modules.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "base/pages.h"

namespace thimble {
namespace {

#if defined(__x86_64__)
bool is_slot(std::uint32_t type) { return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT; }
#else
bool is_slot(std::uint32_t type) { return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT; }
#endif

std::vector<std::uint64_t> dynamic_values(const OwnModule& module, std::int64_t tag) {
  std::vector<std::uint64_t> values;
  const auto segment = std::ranges::find(module.segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (segment == module.segments.end()) return values;
  for (auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.bias + segment->p_vaddr); entry->d_tag != DT_NULL;
       ++entry) {
    if (entry->d_tag == tag) values.push_back(entry->d_un.d_val);
  }
  return values;
}

std::uint64_t dynamic_value(const OwnModule& module, std::int64_t tag) {
  const std::vector<std::uint64_t> values = dynamic_values(module, tag);
  return values.empty() ? 0 : values[0];
}

// glibc adds the bias to these entries where it may write to them.
template <class T>
const T* dynamic_table(const OwnModule& module, std::int64_t tag) {
  const std::uint64_t address = dynamic_value(module, tag);
  return reinterpret_cast<const T*>(address < module.bias ? module.bias + address : address);
}

// The loader protects the pages from the one where RELRO begins up to the one where it ends.
bool is_read_only(const OwnModule& module, std::uintptr_t page) {
  return std::ranges::any_of(module.segments, [&](const Elf64_Phdr& segment) {
    const std::uintptr_t begin = module.bias + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && page >= (begin & -page_bytes()) &&
           page < ((begin + segment.p_memsz) & -page_bytes());
  });
}

}  // namespace

bool OwnModule::contains(std::uintptr_t address) const {
  return std::ranges::any_of(segments, [offset = address - bias](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
  });
}

std::vector<std::string_view> OwnModule::names(std::int64_t tag) const {
  std::vector<std::string_view> found;
  for (const std::uint64_t offset : dynamic_values(*this, tag))
    found.emplace_back(dynamic_table<char>(*this, DT_STRTAB) + offset);
  return found;
}

void OwnModule::for_each_slot(FunctionRef<void(std::string_view, std::uintptr_t)> visit) const {
  const auto* symbols = dynamic_table<Elf64_Sym>(*this, DT_SYMTAB);
  const auto* texts = dynamic_table<char>(*this, DT_STRTAB);
  for (const auto& [table, size] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
    const std::size_t count = dynamic_value(*this, size) / sizeof(Elf64_Rela);
    for (const Elf64_Rela& relocation : std::span(dynamic_table<Elf64_Rela>(*this, table), count)) {
      if (is_slot(ELF64_R_TYPE(relocation.r_info)))
        visit(texts + symbols[ELF64_R_SYM(relocation.r_info)].st_name, bias + relocation.r_offset);
    }
  }
}

bool OwnModule::change_slot(std::uintptr_t address, std::uintptr_t from, std::uintptr_t to) const {
  const std::uintptr_t page = address & -page_bytes();
  const bool is_protected = is_read_only(*this, page);
  if (is_protected && mprotect(reinterpret_cast<void*>(page), page_bytes(), PROT_READ | PROT_WRITE) != 0) return false;
  slot_at(address).compare_exchange_strong(from, to);
  if (is_protected) mprotect(reinterpret_cast<void*>(page), page_bytes(), PROT_READ);
  return true;
}

std::size_t OwnModule::release_code() const {
  // The loader has written into such a module's code, and the file does not have those changes.
  if (!dynamic_values(*this, DT_TEXTREL).empty() || (dynamic_value(*this, DT_FLAGS) & DF_TEXTREL) != 0) return 0;
  std::size_t released = 0;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const std::uintptr_t begin = (bias + segment.p_vaddr) & -page_bytes();
    const std::size_t bytes = round_to_pages(bias + segment.p_vaddr + segment.p_filesz - begin);
    if (madvise(reinterpret_cast<void*>(begin), bytes, MADV_DONTNEED) == 0) released += bytes;
  }
  return released;
}

std::vector<OwnModule> own_modules() {
  std::vector<OwnModule> modules;
  const auto add = [](dl_phdr_info* info, std::size_t, void* list) noexcept {
    static_cast<std::vector<OwnModule>*>(list)->push_back(
        {info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phdr + info->dlpi_phnum}});
    return 0;
  };
  dl_iterate_phdr(add, &modules);
  return modules;
}

}  // namespace thimble
