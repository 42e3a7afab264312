#include "heap/ledger/anonymous_pages.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "base/pages.h"

namespace thimble::heap {
namespace {

constexpr char kArenas[] = "[heap: thread arenas]";
constexpr char kLargeBlocks[] = "[heap: large blocks]";
constexpr std::uint64_t kLargestGuardBytes = 64 * kKiB;

// The last two words of /proc/PID/syscall are the stack pointer and the instruction pointer, unless the thread runs.
std::vector<std::uint64_t> stack_pointers_of(pid_t pid) {
  std::vector<std::uint64_t> pointers;
  for (const pid_t thread : threads_of(pid)) {
    const FileDescriptor file(open(format("/proc/{}/task/{}/syscall", pid, thread).c_str(), O_RDONLY | O_CLOEXEC));
    char buffer[256];
    std::string text(buffer, std::max<ssize_t>(read(file.get(), buffer, sizeof buffer), 0));
    text.resize(std::min(text.rfind(' '), text.size()));
    if (const std::size_t space = text.rfind(' '); space != std::string::npos) {
      pointers.push_back(std::strtoull(text.c_str() + space, nullptr, 16));
    }
  }
  return pointers;
}

bool is_reserved(const Mapping& mapping) { return mapping.permissions == "---p" && mapping.inode == 0; }

}  // namespace

std::optional<ArenaHeader> arena_header_at(const RemoteMemory& memory, const Mapping& mapping, std::uint64_t address) {
  ArenaHeader header{};
  if (address % kArenaBytes != 0 || !memory.try_read(address, std::as_writable_bytes(std::span(&header, 1)))) return {};
  const bool sizes_fit =
      header.bytes != 0 && header.bytes <= header.open_bytes && header.open_bytes <= mapping.end - address;
  const bool is_one =
      sizes_fit && header.open_bytes % page_bytes() == 0 && header.arena != 0 && header.arena % kArenaBytes <= 64;
  return is_one ? std::optional(header) : std::nullopt;
}

AnonymousPages::AnonymousPages(pid_t pid, const std::vector<Mapping>& mappings, const PageMap& pages)
    : pid_(pid),
      mappings_(mappings),
      memory_(pid, RemoteMemory::Access::kRead),
      pages_(pages),
      stack_pointers_(stack_pointers_of(pid)) {}

std::vector<Share> AnonymousPages::divide(std::size_t index, Resident resident, std::span<const MappedRange> claims) {
  if (block_end_ >= mappings_[index].end) return {{kLargeBlocks, PageKind::kHeap, OwnerKind::kHeap, resident}};
  if (is_arena(index)) return {{kArenas, PageKind::kHeap, OwnerKind::kHeap, resident}};
  const auto [static_data, large_blocks, arenas] = scan(index, claims);
  std::vector<Share> shares;
  if (static_data.bytes() > 0)
    shares.push_back({mappings_[index - 1].name, PageKind::kAnonymous, OwnerKind::kData, take(resident, static_data)});
  shares.push_back({kArenas, PageKind::kHeap, OwnerKind::kHeap, take(resident, arenas)});
  shares.push_back({kLargeBlocks, PageKind::kHeap, OwnerKind::kHeap, take(resident, large_blocks)});
  shares.push_back(is_stack(index) ? Share{"[thread stacks]", PageKind::kStack, OwnerKind::kStack, resident}
                                   : Share{"[anonymous]", PageKind::kAnonymous, OwnerKind::kAnonymous, resident});
  return shares;
}

// A thread is in it, or it lies above a guard page.
bool AnonymousPages::is_stack(std::size_t index) const {
  const Mapping& mapping = mappings_[index];
  const auto is_inside = [&](std::uint64_t pointer) { return pointer >= mapping.begin && pointer < mapping.end; };
  if (std::any_of(stack_pointers_.begin(), stack_pointers_.end(), is_inside)) return true;
  if (index == 0 || !mapping.permissions.starts_with("rw")) return false;
  const Mapping& guard = mappings_[index - 1];
  return is_reserved(guard) && guard.end == mapping.begin && guard.end - guard.begin <= kLargestGuardBytes;
}

// Only as much of an arena's heap is open as is used.
bool AnonymousPages::is_arena(std::size_t index) const {
  const Mapping& mapping = mappings_[index];
  if (mapping.begin % kArenaBytes != 0 || mapping.permissions != "rw-p") return false;
  if (memory_.error() == 0) return arena_header_at(memory_, mapping, mapping.begin).has_value();
  if (index + 1 == mappings_.size()) return false;
  const Mapping& rest = mappings_[index + 1];
  return is_reserved(rest) && rest.begin == mapping.end && rest.end % kArenaBytes == 0;
}

// Where the .bss of the file mapped just before ends, or 0.
std::uint64_t AnonymousPages::end_of_static_data(std::size_t index) const {
  if (index == 0) return 0;
  const Mapping& data = mappings_[index - 1];
  if (data.inode == 0 || data.end != mappings_[index].begin || !data.permissions.ends_with('p')) return 0;
  std::size_t first = index - 1;
  while (first > 0 && mappings_[first - 1].inode == data.inode) --first;
  try {
    const InputFile file(format("/proc/{}/root{}", pid_, data.name));
    Elf64_Ehdr header{};
    file.read(0, std::as_writable_bytes(std::span(&header, 1)));
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return 0;
    std::vector<Elf64_Phdr> segments(header.e_phnum);
    file.read(header.e_phoff, std::as_writable_bytes(std::span(segments)));
    std::erase_if(segments, [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD; });
    if (segments.empty()) return 0;
    const std::uint64_t bias = mappings_[first].begin - segments.front().p_vaddr / page_bytes() * page_bytes();
    return bias + segments.back().p_vaddr + segments.back().p_memsz;
  } catch (const Error&) {
    return 0;
  }
}

// A block that glibc maps by itself starts with a zero, then its size with the bit for "mapped". The size is whole
// pages, or from glibc 2.43 on that less the 16 bytes of these two words.
std::uint64_t AnonymousPages::large_block_bytes(std::uint64_t address, std::uint64_t limit) const {
  constexpr std::uint64_t kIsMapped = 2;
  std::uint64_t start[2];
  if (!memory_.try_read(address, std::as_writable_bytes(std::span(start))) || start[0] != 0) return 0;
  std::uint64_t bytes = start[1] - kIsMapped;
  if (bytes % page_bytes() != 0) bytes += sizeof start;
  return bytes % page_bytes() == 0 && bytes <= limit - address ? bytes : 0;
}

// Reads only pages that are resident, and so changes nothing.
AnonymousPages::Parts AnonymousPages::scan(std::size_t index, std::span<const MappedRange> claims) {
  const Mapping& mapping = mappings_[index];
  const std::uint64_t static_end = end_of_static_data(index);
  std::size_t last = index;
  while (last + 1 < mappings_.size() && mappings_[last + 1].name.empty() &&
         mappings_[last + 1].begin == mappings_[last].end)
    ++last;
  Parts parts;
  std::uint64_t arena_end = 0;
  const auto visit = [&](const PresentPage& page) {
    if (!page.is_anonymous) return;
    if (page.address >= std::max({static_end, block_end_, arena_end})) {
      arena_end = page.address + arena_header_at(memory_, mapping, page.address).value_or(ArenaHeader{}).open_bytes;
      block_end_ = page.address + large_block_bytes(page.address, mappings_[last].end);
    }
    if (page.address < static_end) {
      parts.static_data += page.resident();
    } else if (page.address < block_end_) {
      parts.large_blocks += page.resident();
    } else if (page.address < arena_end) {
      parts.arenas += page.resident();
    }
  };
  std::uint64_t address = mapping.begin;
  for (const MappedRange& claim : claims) {
    pages_.for_each_present(address, claim.begin, visit);
    address = claim.end;
  }
  pages_.for_each_present(address, mapping.end, visit);
  return parts;
}

}  // namespace thimble::heap
