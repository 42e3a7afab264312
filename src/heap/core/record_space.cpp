#include "heap/core/record_space.h"

#include <sys/resource.h>

namespace thimble::heap::record {

long create(int descriptor, std::uint64_t offset, Header& header, std::uint32_t flags, std::size_t page_bytes) {
  const std::uint64_t bytes = lay_out(header, flags);
  // Growing a file past this limit would raise SIGXFSZ.
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, 0, word(&limit));
  if (limit.rlim_cur < offset + bytes) return -EFBIG;
  if (const long result = system_call(SYS_ftruncate, descriptor, offset + bytes); result < 0) return result;

  // Space for what is written without asking: all before the text, and each section's first page.
  const auto reserve = [&](std::uint64_t begin, std::uint64_t length) {
    const long result = system_call(SYS_fallocate, descriptor, 0, offset + begin, length);
    return result == 0 || result == -EOPNOTSUPP || result == -ENOSYS;
  };
  bool reserved = reserve(0, header.text.offset);
  if ((flags & kHasSites) != 0) {
    reserved = reserved && reserve(header.frames.offset, page_bytes) && reserve(header.sites.offset, page_bytes);
  }
  if (!reserved) return -ENOSPC;
  const long written = system_call(SYS_pwrite64, descriptor, word(&header), sizeof header, offset);
  return written < 0 ? written : static_cast<long>(bytes);
}

}  // namespace thimble::heap::record
