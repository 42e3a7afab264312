#include "heap/attach/loaded_module.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "heap/proc/proc_files.h"

namespace thimble::heap {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kSlotRelocations[] = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT};
#else
constexpr std::uint32_t kSlotRelocations[] = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT};
#endif

constexpr std::size_t kMostModules = 1 << 16;
constexpr std::size_t kLongestChain = 1 << 16;

const Elf64_Phdr* find_segment(const std::vector<Elf64_Phdr>& segments, std::uint32_t type) {
  const auto found = std::find_if(segments.begin(), segments.end(), [type](const auto& s) { return s.p_type == type; });
  return found == segments.end() ? nullptr : &*found;
}

std::vector<Elf64_Dyn> dynamic_entries(const RemoteMemory& memory, std::uint64_t bias,
                                       const std::vector<Elf64_Phdr>& segments) {
  const Elf64_Phdr* const dynamic = find_segment(segments, PT_DYNAMIC);
  if (dynamic == nullptr) return {};
  auto entries = memory.read_array<Elf64_Dyn>(bias + dynamic->p_vaddr, dynamic->p_memsz / sizeof(Elf64_Dyn));
  entries.erase(std::find_if(entries.begin(), entries.end(), [](const auto& e) { return e.d_tag == DT_NULL; }),
                entries.end());
  return entries;
}

std::uint32_t gnu_hash(std::string_view text) {
  std::uint32_t hash = 5381;
  for (const unsigned char c : text) hash = hash * 33 + c;
  return hash;
}

std::uint32_t system_v_hash(std::string_view text) {
  std::uint32_t hash = 0;
  for (const unsigned char c : text) {
    hash = (hash << 4) + c;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

}  // namespace

LoadedModule::LoadedModule(const RemoteMemory& memory, Link link, std::vector<Elf64_Phdr> segments)
    : memory_(&memory), link_(std::move(link)), segments_(std::move(segments)) {
  for (const Elf64_Dyn& entry : dynamic_entries(memory, link_.bias, segments_))
    dynamic_[entry.d_tag] = entry.d_un.d_val;
}

bool LoadedModule::contains(std::uint64_t address) const {
  return std::any_of(segments_.begin(), segments_.end(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && address - link_.bias - segment.p_vaddr < segment.p_memsz;
  });
}

std::string LoadedModule::build_id() const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    const std::uint64_t alignment = segment.p_align == 8 ? 8 : 4;
    const std::uint64_t begin = link_.bias + segment.p_vaddr;
    for (std::uint64_t at = begin; at + sizeof(Elf64_Nhdr) <= begin + segment.p_filesz;) {
      const auto note = memory_->read<Elf64_Nhdr>(at);
      const std::uint64_t content = round_up(at + sizeof note + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID && memory_->read_text(at + sizeof note) == "GNU") {
        const auto id = memory_->read_array<char>(content, note.n_descsz);
        return {id.begin(), id.end()};
      }
      at = round_up(content + note.n_descsz, alignment);
    }
  }
  return {};
}

std::uint64_t LoadedModule::definition(std::string_view symbol) const {
  for (const std::uint32_t index : candidates(symbol)) {
    const Elf64_Sym entry = symbol_at(index);
    if (entry.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(entry.st_info) != STT_FUNC) continue;
    if (memory_->read_text(table(DT_STRTAB) + entry.st_name) == symbol) return link_.bias + entry.st_value;
  }
  return 0;
}

std::vector<Slot> LoadedModule::slots(FunctionRef<bool(std::string_view)> wanted) const {
  std::vector<Slot> found;
  if (table(DT_STRTAB) == 0) return found;
  const auto names = memory_->read_array<char>(table(DT_STRTAB), value(DT_STRSZ));
  const auto search = [&](std::uint64_t address, std::uint64_t first, std::uint64_t bytes) {
    const std::uint64_t count = bytes / sizeof(Elf64_Rela);
    if (first >= count) return;
    for (const auto& relocation :
         memory_->read_array<Elf64_Rela>(address + first * sizeof(Elf64_Rela), count - first)) {
      const std::uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != kSlotRelocations[0] && type != kSlotRelocations[1]) continue;
      const std::uint32_t at = symbol_at(ELF64_R_SYM(relocation.r_info)).st_name;
      if (at >= names.size()) continue;
      const std::string_view name(&names[at], strnlen(&names[at], names.size() - at));
      if (wanted(name))
        found.push_back({link_.bias + relocation.r_offset, std::string(name), type == kSlotRelocations[0]});
    }
  };
  // Relative relocations come first and are most of them.
  search(table(DT_RELA), value(DT_RELACOUNT), value(DT_RELASZ));
  search(table(DT_JMPREL), 0, value(DT_PLTRELSZ));
  return found;
}

bool LoadedModule::may_bind(const Slot& slot, std::uint64_t address) const {
  const std::uint64_t own = definition(slot.symbol);
  return slot.is_lazy && (own == 0 || own == address);
}

std::uint64_t LoadedModule::value(std::int64_t tag) const {
  const auto found = dynamic_.find(tag);
  return found == dynamic_.end() ? 0 : found->second;
}

// glibc adds the bias to these entries where it may write to them.
std::uint64_t LoadedModule::table(std::int64_t tag) const {
  const std::uint64_t address = value(tag);
  return address != 0 && address < link_.bias ? link_.bias + address : address;
}

Elf64_Sym LoadedModule::symbol_at(std::uint32_t index) const {
  return memory_->read<Elf64_Sym>(table(DT_SYMTAB) + index * sizeof(Elf64_Sym));
}

// The symbols in the hash bucket of `symbol`.
std::vector<std::uint32_t> LoadedModule::candidates(std::string_view symbol) const {
  const auto word_at = [this](std::uint64_t array, std::uint64_t i) {
    return memory_->read<std::uint32_t>(array + 4 * i);
  };
  std::vector<std::uint32_t> indices;
  if (const std::uint64_t gnu = table(DT_GNU_HASH); gnu != 0 && word_at(gnu, 0) != 0) {
    const std::uint32_t bucket_count = word_at(gnu, 0);
    const std::uint32_t first_symbol = word_at(gnu, 1);
    const std::uint64_t buckets = gnu + 16 + std::uint64_t{8} * word_at(gnu, 2);
    const std::uint32_t hash = gnu_hash(symbol);
    const std::uint32_t start = word_at(buckets, hash % bucket_count);
    for (std::uint32_t i = start; start != 0 && i - start < kLongestChain; ++i) {
      const std::uint32_t chained = word_at(buckets, std::uint64_t{bucket_count} + i - first_symbol);
      if ((chained | 1) == (hash | 1)) indices.push_back(i);
      if ((chained & 1) != 0) break;
    }
  } else if (const std::uint64_t old = table(DT_HASH); old != 0 && word_at(old, 0) != 0) {
    const std::uint64_t bucket_count = word_at(old, 0);
    std::uint32_t i = word_at(old, 2 + system_v_hash(symbol) % bucket_count);
    for (; i != 0 && indices.size() < kLongestChain; i = word_at(old, 2 + bucket_count + i)) indices.push_back(i);
  }
  return indices;
}

ModuleList::ModuleList(pid_t pid, const RemoteMemory& memory) : memory_(memory) {
  const std::string vector = read_proc_file(pid, "auxv");
  std::map<std::uint64_t, std::uint64_t> auxiliary;
  for (std::size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size(); at += sizeof(Elf64_auxv_t)) {
    Elf64_auxv_t entry{};
    std::memcpy(&entry, vector.data() + at, sizeof entry);
    auxiliary[entry.a_type] = entry.a_un.a_val;
  }
  if (auxiliary[AT_PHENT] != sizeof(Elf64_Phdr)) fail("it is not a 64-bit program");
  loader_bias_ = auxiliary[AT_BASE];
  program_segments_ = memory.read_array<Elf64_Phdr>(auxiliary[AT_PHDR], auxiliary[AT_PHNUM]);
  const Elf64_Phdr* const own = find_segment(program_segments_, PT_PHDR);
  if (loader_bias_ == 0 || own == nullptr) fail("it is a static binary, whose calls to malloc go through no table");
  const std::uint64_t bias = auxiliary[AT_PHDR] - own->p_vaddr;
  const std::vector<Elf64_Dyn> entries = dynamic_entries(memory, bias, program_segments_);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].d_tag != DT_DEBUG) continue;
    debug_entry_ = bias + find_segment(program_segments_, PT_DYNAMIC)->p_vaddr + i * sizeof(Elf64_Dyn);
  }
  if (debug_entry_ == 0) fail("it has no DT_DEBUG entry by which to find its libraries");
}

std::optional<std::vector<Link>> ModuleList::links() const {
  const std::uint64_t debug = memory_.read<Elf64_Dyn>(debug_entry_).d_un.d_ptr;
  const auto settled = [&] { return memory_.read<r_debug>(debug).r_state == r_debug::RT_CONSISTENT; };
  if (debug == 0 || !settled()) return std::nullopt;
  std::vector<Link> links;
  auto next = reinterpret_cast<std::uint64_t>(memory_.read<r_debug>(debug).r_map);
  while (next != 0 && links.size() < kMostModules) {
    const auto entry = memory_.read<link_map>(next);
    const auto name = reinterpret_cast<std::uint64_t>(entry.l_name);
    links.push_back(
        {entry.l_addr, reinterpret_cast<std::uint64_t>(entry.l_ld), links.empty() ? "" : memory_.read_text(name)});
    next = reinterpret_cast<std::uint64_t>(entry.l_next);
  }
  const bool whole = std::any_of(links.begin(), links.end(), [this](const Link& link) { return is_loader(link); });
  return whole && settled() ? std::optional(links) : std::nullopt;
}

LoadedModule ModuleList::open(const Link& link) const {
  if (link.name.empty()) return {memory_, link, program_segments_};
  const auto header = memory_.read<Elf64_Ehdr>(link.bias);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) fail("{} does not start with its ELF header", link.name);
  auto segments = memory_.read_array<Elf64_Phdr>(link.bias + header.e_phoff, header.e_phnum);
  const Elf64_Phdr* const dynamic = find_segment(segments, PT_DYNAMIC);
  if (dynamic == nullptr || link.bias + dynamic->p_vaddr != link.dynamic) fail("{} has been unloaded", link.name);
  return {memory_, link, std::move(segments)};
}

}  // namespace thimble::heap
