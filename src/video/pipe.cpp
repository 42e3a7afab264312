#include "video/pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <utility>
#include <vector>

#include "base/byte_size.h"
#include "media/pipe_start.h"

namespace thimble::video {
namespace {

constexpr int kWaitMilliseconds = 100;
constexpr off_t kMostKeptBytes = 64 * kMiB;

class KeptPipe final : public Pipe {
 public:
  explicit KeptPipe(std::string source) : source_(std::move(source)) {}

  const std::string& source() const { return source_; }

  int rewind() noexcept override {
    if (pipe_.get() < 0) pipe_ = media::open_pipe(source_, O_NONBLOCK);
    if (pipe_.get() < 0) return errno;
    if (!is_keeping_) return 0;
    if (kept_.get() < 0) kept_ = FileDescriptor(memfd_create("thimble-pipe", MFD_CLOEXEC));
    place_ = 0;
    return kept_.get() < 0 ? errno : 0;
  }

  int read(std::span<std::uint8_t> out) noexcept override {
    if (place_ < kept_bytes_) {
      const ssize_t count = pread(kept_.get(), out.data(), out.size(), place_);
      place_ += std::max<ssize_t>(count, 0);
      return count < 0 ? -errno : static_cast<int>(count);
    }
    if (!is_keeping_) kept_ = FileDescriptor();
    if (has_ended_) return 0;
    // A named pipe that has had no writer yet would read as ended, but is not ready.
    pollfd wanted{pipe_.get(), POLLIN, 0};
    if (poll(&wanted, 1, kWaitMilliseconds) <= 0) return -EAGAIN;
    const ssize_t count = ::read(pipe_.get(), out.data(), out.size());
    if (count < 0) return errno == EINTR ? -EAGAIN : -errno;
    has_ended_ = count == 0;
    if (!is_keeping_) return static_cast<int>(count);
    is_keeping_ = kept_bytes_ < kMostKeptBytes && write(kept_.get(), out.data(), count) == count;
    place_ = kept_bytes_ += count;
    return static_cast<int>(count);
  }

  void stop_keeping() noexcept override { is_keeping_ = false; }
  bool is_spent() const noexcept override { return has_ended_ && !is_keeping_ && place_ >= kept_bytes_; }

 private:
  const std::string source_;
  FileDescriptor pipe_;
  FileDescriptor kept_;
  // shared_pipe() asks is_spent() from any thread.
  std::atomic<off_t> kept_bytes_ = 0;
  std::atomic<off_t> place_ = 0;
  std::atomic<bool> is_keeping_ = true;
  std::atomic<bool> has_ended_ = false;
};

struct Pipes {
  std::mutex mutex;
  std::vector<std::shared_ptr<KeptPipe>> open;
};

Pipes& pipes() {
  static Pipes all;
  return all;
}

}  // namespace

std::shared_ptr<Pipe> shared_pipe(const std::string& source) {
  const std::lock_guard lock(pipes().mutex);
  auto& open = pipes().open;
  std::erase_if(open, [](const auto& pipe) { return pipe->is_spent(); });
  const auto found = std::ranges::find(open, source, &KeptPipe::source);
  return found != open.end() ? *found : open.emplace_back(std::make_shared<KeptPipe>(source));
}

void stop_sharing(const std::shared_ptr<Pipe>& pipe) {
  const std::lock_guard lock(pipes().mutex);
  std::erase(pipes().open, pipe);
}

}  // namespace thimble::video
