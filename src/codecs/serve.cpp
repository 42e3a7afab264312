#include "codecs/serve.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>

#include "base/byte_size.h"
#include "base/file.h"
#include "base/system_limits.h"
#include "media/decoder_process.h"

namespace thimble::codecs {
namespace {

// The limit counts a thread's whole stack, which is otherwise 8 MiB.
constexpr std::size_t kThreadStackBytes = 512 * kKiB;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kHasOwnAllocator = true;
#else
constexpr bool kHasOwnAllocator = false;
#endif

// A codec starts a thread for each core that it may use, and gives each its own buffers.
void keep_threads_small() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  sched_setaffinity(0, sizeof cores, &cores);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

// From now on, malloc() and mmap() fail past `more_bytes`.
void limit_data(std::size_t more_bytes) {
  constexpr std::string_view kKey = "VmData:";
  const std::string status = read_text_file("/proc/self/status", 64 * kKiB);
  const std::size_t place = status.find(kKey);
  rlimit limit{};
  if (place == std::string::npos || getrlimit(RLIMIT_DATA, &limit) != 0) fail("cannot measure the decoder's memory");
  const rlim_t bytes = std::strtoull(&status[place + kKey.size()], nullptr, 10) * kKiB + more_bytes;
  limit.rlim_cur = std::min(limit.rlim_cur, bytes);
  if (setrlimit(RLIMIT_DATA, &limit) != 0) fail_with_errno("limit", "the decoder's memory");
}

// What a library prints must not come between the rows. Nor does it need the other files of whoever started us.
std::FILE* take_output() {
  static char buffer[32 * kKiB];
  close_range(STDERR_FILENO + 1, ~0U, 0);
  std::FILE* output = fdopen(fcntl(STDOUT_FILENO, F_DUPFD, STDERR_FILENO + 1), "w");
  THIMBLE_CHECK(output != nullptr);
  if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0) std::fclose(stdout);
  std::setvbuf(output, buffer, _IOFBF, sizeof buffer);
  return output;
}

void write_rows(RowSource& rows, std::FILE* output) {
  const std::size_t row_bytes = std::size_t{3} * rows.width();
  for (int y = 0; y < rows.height() && std::ferror(output) == 0; ++y) {
    const std::uint8_t* row = rows.row(y);
    std::fputc(media::kRowMark, output);
    std::fwrite(row, 1, row_bytes, output);
  }
}

}  // namespace

int serve(std::span<char* const> arguments, ReadHeader read_header, Decode decode) {
  if (arguments.size() != 3) {
    std::fputs("thimble runs this program to decode a picture; it is of no use alone\n", stderr);
    return 2;
  }
  std::FILE* const output = take_output();
  const bool is_held = std::string_view(arguments[2]) == "held" && !kHasOwnAllocator;
  try {
    keep_heap_small();
    keep_threads_small();
    const media::ByteSource bytes(std::string("/proc/self/fd/0"));
    const media::PictureHeader header = read_header(bytes);
    if (media::fingerprint(header) != arguments[1])
      fail("the file changed while it was being read, or {} belongs to another thimble", arguments[0]);
    if (is_held) limit_data(header.data_limit_bytes);
    errno = 0;
    const std::unique_ptr<RowSource> rows = decode(bytes);
    if (vision::Size{rows->width(), rows->height()} != header.stored_size)
      fail("the file changed while it was being read");
    write_rows(*rows, output);
    return std::fflush(output) == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    // Libraries word a failed allocation in many ways, and some as damage.
    const bool ran_out = errno == ENOMEM || dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    const char* shortage = is_held
                               ? "the picture takes more memory to decode than its header tells; it may be damaged, "
                                 "or be read without a budget"
                               : "out of memory";
    std::fprintf(output, "%c%s", media::kErrorMark, ran_out ? shortage : error.what());
    return 1;
  }
}

}  // namespace thimble::codecs
