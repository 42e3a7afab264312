#include "media/pipe_start.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace thimble::media {
namespace {

constexpr int kMostInheritedDescriptors = 256;
constexpr int kRetryMilliseconds = 5;

// One on which this process reads that pipe already, or -1. A new one would wait for a writer that may have gone.
int inherited_descriptor(const std::string& source) {
  if (source == "-") return STDIN_FILENO;
  struct stat wanted{};
  if (stat(source.c_str(), &wanted) != 0 || !S_ISFIFO(wanted.st_mode)) return -1;
  for (int descriptor = 0; descriptor < kMostInheritedDescriptors; ++descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) == 0 && status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino &&
        fcntl(descriptor, F_GETFD) == 0 && (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
      return descriptor;
  }
  return -1;
}

// It waits for one byte at least.
ssize_t peek(int descriptor, mode_t kind, std::span<char> out) {
  if (S_ISREG(kind)) return pread(descriptor, out.data(), out.size(), lseek(descriptor, 0, SEEK_CUR));
  if (S_ISSOCK(kind)) return recv(descriptor, out.data(), out.size(), MSG_PEEK | MSG_WAITALL);
  int ends[2];
  if (!S_ISFIFO(kind) || pipe2(ends, O_CLOEXEC) != 0) return -1;
  const FileDescriptor reading(ends[0]);
  const FileDescriptor writing(ends[1]);
  const ssize_t count = tee(descriptor, writing.get(), out.size(), 0);
  return count > 0 ? read(reading.get(), out.data(), count) : count;
}

}  // namespace

FileDescriptor open_pipe(const std::string& source, int flags) {
  const int inherited = inherited_descriptor(source);
  return FileDescriptor(inherited >= 0 ? fcntl(inherited, F_DUPFD_CLOEXEC, 0)
                                       : open(source.c_str(), O_RDONLY | O_CLOEXEC | flags));
}

std::string peek_at_pipe(const std::string& source) {
  int descriptor = inherited_descriptor(source);
  if (descriptor < 0) descriptor = open(source.c_str(), O_RDONLY);  // NOLINT(android-cloexec-open): for the restart.
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return {};
  char start[32];
  for (bool has_ended = !S_ISFIFO(status.st_mode);;) {
    const ssize_t count = peek(descriptor, status.st_mode, start);
    if (count <= 0 || count == sizeof start || has_ended)
      return {start, static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
    pollfd hang_up{descriptor, 0, 0};
    has_ended = poll(&hang_up, 1, kRetryMilliseconds) > 0;
  }
}

}  // namespace thimble::media
