#include "media/decoder_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>
#include <vector>

#include "base/byte_size.h"
#include "base/installation.h"
#include "base/pages.h"

namespace thimble::media {
namespace {

struct Helper {
  const char* program;
  const char* advice;
};

Helper helper_for(Codec codec) {
  if (codec == Codec::tiff) return {"thimble-tiff", "TIFF needs it: build where libtiff's headers are installed"};
  if (codec == Codec::webp) return {"thimble-webp", "WebP needs it: build where libwebp's headers are installed"};
  THIMBLE_CHECK(codec == Codec::heif);
  return {"thimble-heif",
          "HEIC and AVIF need it: install thimble-heif, or build where libheif's headers are installed"};
}

std::size_t marked_row_bytes(const PictureHeader& header) { return 1 + std::size_t{3} * header.stored_size.width; }

// Another allocator would not keep to the limit, which is worked out for the C library's.
std::vector<char*> environment_without_preloads() {
  std::vector<char*> variables;
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("LD_PRELOAD=")) variables.push_back(*each);
  }
  variables.push_back(nullptr);
  return variables;
}

pid_t spawn(std::string path, std::string fingerprint, std::string hold, int input, int output) {
  char* const arguments[] = {path.data(), fingerprint.data(), hold.data(), nullptr};
  const std::vector<char*> variables = environment_without_preloads();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  // A terminal signals the whole job, and a batch still finishes its present picture.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&blocked, signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int cause = posix_spawn(&child, path.c_str(), &actions, &attributes, arguments, variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = cause;
  if (cause != 0) fail_with_errno("run", path);
  return child;
}

class HelperRows final : public RowSource {
 public:
  HelperRows(const ByteSource& bytes, const PictureHeader& header, bool is_held)
      : header_(header), is_held_(is_held), row_(marked_row_bytes(header)) {
    const Helper helper = helper_for(header.codec);
    std::string path = installed_file(kHelperFolder, helper.program, helper.advice);
    std::optional<InputFile> copy;
    const InputFile& file = bytes.file() != nullptr ? *bytes.file() : copy.emplace(bytes.memory(), "the picture");
    // Unlike a pipe, a socket can be shut for good, even if a fork of this process has a copy of its descriptor.
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_with_errno("run", path);
    socket_ = FileDescriptor(ends[0]);
    const FileDescriptor output(ends[1]);
    child_ = spawn(std::move(path), fingerprint(header), is_held ? "held" : "free", file.descriptor(), output.get());
  }
  HelperRows(const HelperRows&) = delete;
  HelperRows& operator=(const HelperRows&) = delete;
  ~HelperRows() override { end_helper(); }

  int width() const override { return header_.stored_size.width; }
  int height() const override { return header_.stored_size.height; }

  const std::uint8_t* row(int y) override {
    THIMBLE_CHECK(y < height() && y + 1 >= next_y_);
    const std::span<char> marked(row_.as<char>(), marked_row_bytes(header_));
    for (; next_y_ <= y && error_.empty(); ++next_y_) {
      const std::size_t count = receive(marked);
      if (count < marked.size() || marked[0] != kRowMark) error_ = explain({marked.data(), count});
    }
    if (!error_.empty()) throw Error(error_);
    return row_.as<std::uint8_t>() + 1;
  }

 private:
  // Fills `out`, unless the helper ends first.
  std::size_t receive(std::span<char> out) const {
    std::size_t done = 0;
    while (done < out.size()) {
      const ssize_t count = read(socket_.get(), &out[done], out.size() - done);
      if (count == 0 || (count < 0 && errno != EINTR)) break;
      if (count > 0) done += static_cast<std::size_t>(count);
    }
    return done;
  }

  // `start` is what came in place of a row.
  std::string explain(std::string_view start) {
    if (start.starts_with(kErrorMark) && start.size() > 1) {
      char rest[512];
      return format("{}{}", start.substr(1), std::string_view(rest, receive(rest)));
    }
    const int status = end_helper();
    const bool was_killed = WIFSIGNALED(status);
    const char* program = helper_for(header_.codec).program;
    if (!was_killed) return format("{} ended with status {}, in row {}", program, WEXITSTATUS(status), next_y_);
    return format("the picture is damaged{}: {} ended by signal {}, in row {}",
                  is_held_ ? ", or takes more memory than its header tells" : "", program, WTERMSIG(status), next_y_);
  }

  // The helper's next write fails. Its memory is free once this returns.
  int end_helper() {
    int status = 0;
    shutdown(socket_.get(), SHUT_RDWR);
    while (child_ > 0 && waitpid(child_, &status, 0) < 0 && errno == EINTR) continue;
    child_ = 0;
    return status;
  }

  const PictureHeader header_;
  const bool is_held_;
  const Pages row_;
  FileDescriptor socket_;
  pid_t child_ = 0;
  int next_y_ = 0;
  std::string error_;
};

}  // namespace

std::string fingerprint(const PictureHeader& header) {
  return format("{}x{}:{}", header.stored_size.width, header.stored_size.height, header.decoder_bytes);
}

std::size_t bytes_beside_helper(const ByteSource& bytes, const PictureHeader& header) {
  return round_to_pages(marked_row_bytes(header)) + round_to_pages(bytes.memory().size());
}

std::unique_ptr<RowSource> decode_in_helper(const ByteSource& bytes, const PictureHeader& header, bool is_held) {
  return std::make_unique<HelperRows>(bytes, header, is_held);
}

}  // namespace thimble::media
