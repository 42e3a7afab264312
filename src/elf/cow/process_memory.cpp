#include "elf/cow/process_memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/pages.h"

namespace thimble::elf {
namespace {

// Bits of an entry in /proc/PID/pagemap; see proc_pid_pagemap(5).
constexpr std::uint64_t kPresent = 1ULL << 63;
constexpr std::uint64_t kSwapped = 1ULL << 62;
constexpr std::uint64_t kFileOrShared = 1ULL << 61;
constexpr std::uint64_t kExclusive = 1ULL << 56;

Mapping parse_mapping(const std::string& line) {
  constexpr std::string_view kDeleted = " (deleted)";
  Mapping mapping;
  char permissions[5] = {};
  int path_start = 0;
  if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping.addresses.begin,
                  &mapping.addresses.end, permissions, &mapping.offset, &mapping.inode, &path_start) != 5) {
    fail("cannot understand the mapping \"{}\"", line);
  }
  mapping.executable = permissions[2] == 'x';
  mapping.path = line.substr(static_cast<std::size_t>(path_start));
  mapping.deleted = mapping.path.ends_with(kDeleted);
  if (mapping.deleted) mapping.path.resize(mapping.path.size() - kDeleted.size());
  return mapping;
}

FileDescriptor open_entry(int pid, std::string_view name) {
  return FileDescriptor(open(format("/proc/{}/{}", pid, name).c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace

ProcessMemory::ProcessMemory(int pid) : pid_(pid), page_map_(open_entry(pid, "pagemap")) {
  if (page_map_.get() < 0) {
    if (errno == ESRCH) fail("process {} has no memory: it has ended, or is a kernel thread", pid);
    if (errno != ENOENT) fail("process {} may not be inspected: run as its owner or as root", pid);
    if (access(format("/proc/{}", pid).c_str(), F_OK) != 0) fail("there is no process {}", pid);
    fail("this kernel has no /proc/{}/pagemap (CONFIG_PROC_PAGE_MONITOR)", pid);
  }
  memory_ = open_entry(pid, "mem");
  const std::string maps = read_text_file(format("/proc/{}/maps", pid), 256 * kMiB);
  for (std::size_t start = 0; start < maps.size();) {
    const std::size_t end = std::min(maps.find('\n', start), maps.size());
    mappings_.push_back(parse_mapping(maps.substr(start, end - start)));
    start = end + 1;
  }
  if (mappings_.empty()) fail("process {} has no memory: it has ended, or is a kernel thread", pid);
}

const Mapping* ProcessMemory::mapping_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, [](const Mapping& m) { return m.addresses.end; });
  return found != mappings_.end() && found->addresses.contains(address) ? &*found : nullptr;
}

std::string ProcessMemory::path_to(const Mapping& mapping) const {
  std::string in_its_root = format("/proc/{}/root{}", pid_, mapping.path);
  // The first of these always leads to the file, but only root may follow it.
  const std::string link = format("/proc/{}/map_files/{:x}-{:x}", pid_, mapping.addresses.begin, mapping.addresses.end);
  for (const std::string& path : {link, in_its_root, format("/proc/{}/exe", pid_), mapping.path}) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && (path == link || status.st_ino == mapping.inode)) return path;
  }
  if (mapping.deleted) fail("deleted or replaced since it was loaded; only root can still open it");
  return in_its_root;  // Stacked file systems show another inode in the mapping.
}

RangeSet ProcessMemory::private_pages(Range range) const {
  constexpr std::uint64_t kEntriesAtOnce = 8192;
  const std::uint64_t page = page_bytes();
  RangeSet pages;
  std::vector<std::uint64_t> entries;
  for (std::uint64_t address = range.begin; address < range.end;) {
    entries.resize(std::min(kEntriesAtOnce, (range.end - address) / page));
    const auto wanted = static_cast<ssize_t>(entries.size() * sizeof entries[0]);
    if (pread(page_map_.get(), entries.data(), wanted, static_cast<off_t>(address / page * sizeof entries[0])) !=
        wanted) {
      fail("process {} ended while it was being inspected", pid_);
    }
    for (const std::uint64_t entry : entries) {
      const bool anonymous = (entry & (kPresent | kSwapped)) != 0 && (entry & kFileOrShared) == 0;
      const bool maybe_only_read = (entry & (kSwapped | kExclusive)) == 0;
      if (anonymous && !(maybe_only_read && is_zero_page(address))) pages.add({address, address + page});
      address += page;
    }
  }
  return pages;
}

// Reading untouched .bss maps the kernel's one page of zeros. In the page map that looks like a page that was written
// and is now shared with a child or parent, so the contents have to decide.
bool ProcessMemory::is_zero_page(std::uint64_t address) const {
  const Mapping* mapping = mapping_at(address);
  if (mapping == nullptr || mapping->inode != 0) return false;
  if (!readable()) return true;
  std::vector<std::byte> content(page_bytes());
  read(address, content);
  return std::ranges::all_of(content, [](std::byte byte) { return byte == std::byte{0}; });
}

void ProcessMemory::read(std::uint64_t address, std::span<std::byte> out) const {
  if (pread(memory_.get(), out.data(), out.size(), static_cast<off_t>(address)) != static_cast<ssize_t>(out.size())) {
    fail("cannot read address {:#x} of process {}; it may have ended", address, pid_);
  }
}

}  // namespace thimble::elf
