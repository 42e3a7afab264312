#include "media/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace thimble::media {

const char* scratch_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

ScratchFile::ScratchFile(std::string folder) : folder_(std::move(folder)) {
  // Unlike O_TMPFILE, this works on every file system, the FAT of memory cards included.
  std::string name = folder_ + "/.thimble-XXXXXX";
  descriptor_ = FileDescriptor(mkostemp(name.data(), O_CLOEXEC));
  if (descriptor_.get() < 0) fail_with_errno("make a scratch file in", folder_);
  unlink(name.c_str());
}

void ScratchFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_with_errno("write a scratch file in", folder_);
    if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> out) const {
  for (std::size_t done = 0; done < out.size();) {
    const ssize_t count = pread(descriptor_.get(), &out[done], out.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) fail("a scratch file in {} is cut short", folder_);
    if (count < 0 && errno != EINTR) fail_with_errno("read a scratch file in", folder_);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

std::string ScratchFile::path() const { return format("/proc/self/fd/{}", descriptor_.get()); }

}  // namespace thimble::media
