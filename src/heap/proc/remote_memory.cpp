#include "heap/proc/remote_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "base/byte_size.h"
#include "base/error.h"

namespace thimble::heap {

RemoteMemory::RemoteMemory(pid_t pid, Access access)
    : pid_(pid),
      file_(open(format("/proc/{}/mem", pid).c_str(), (access == Access::kRead ? O_RDONLY : O_RDWR) | O_CLOEXEC)),
      error_(file_.get() < 0 ? errno : 0) {}

bool RemoteMemory::try_read(std::uint64_t address, std::span<std::byte> out) const {
  if (pid_ == 0 && error_ == 0) {
    std::copy_n(reinterpret_cast<const std::byte*>(address), out.size(), out.data());
    return true;
  }
  return pread(file_.get(), out.data(), out.size(), static_cast<off_t>(address)) == static_cast<ssize_t>(out.size());
}

void RemoteMemory::read(std::uint64_t address, std::span<std::byte> out) const {
  if (!try_read(address, out)) fail("cannot read {} bytes at {:#x} in process {}", out.size(), address, pid_);
}

void RemoteMemory::write(std::uint64_t address, std::span<const std::byte> bytes) const {
  const ssize_t written = pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address));
  if (written == static_cast<ssize_t>(bytes.size())) return;
  fail("cannot write to {:#x} in process {}: {}", address, pid_,
       written == 0 ? "it has ended" : "the kernel refuses, as it does with proc_mem.force_override set");
}

std::string RemoteMemory::read_text(std::uint64_t address) const {
  std::string text;
  // In aligned pieces, so that none runs into a page that is not there.
  for (char piece[128]; text.size() < PATH_MAX;) {
    const std::size_t bytes = sizeof piece - (address + text.size()) % sizeof piece;
    read(address + text.size(), std::as_writable_bytes(std::span(piece, bytes)));
    const std::size_t length = strnlen(piece, bytes);
    text.append(piece, length);
    if (length < bytes) break;
  }
  return text;
}

void RemoteMemory::check_size(std::uint64_t count, std::size_t item_bytes) const {
  if (count > kGiB / item_bytes) fail("process {} has a table that claims {} items", pid_, count);
}

}  // namespace thimble::heap
