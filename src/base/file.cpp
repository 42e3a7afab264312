#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/paths.h"

namespace thimble {
namespace {

// The temporary names that exist. No command has more than a few files open.
std::atomic<const char*> unfinished[4];

void replace_unfinished(const char* old_name, const char* new_name) {
  for (std::atomic<const char*>& slot : unfinished) {
    if (const char* expected = old_name; slot.compare_exchange_strong(expected, new_name)) return;
  }
}

std::string temporary_name_beside(const std::string& path) {
  static std::atomic<unsigned> count;
  return format("{}/.thimble-{}-{}.tmp", folder_of(path), getpid(), count++);
}

std::int64_t in_ns(const timespec& time) {
  // It may wrap, because times are only compared.
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

template <class Write>
void write_fully(std::span<const std::byte> bytes, const std::string& path, Write write_some) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = write_some(bytes.subspan(done), done);
    if (count < 0 && errno != EINTR) fail_with_errno("write", path);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

}  // namespace

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

int FileDescriptor::release() noexcept { return std::exchange(descriptor_, -1); }

// O_NONBLOCK keeps a named pipe from blocking the open.
InputFile::InputFile(std::string path, Changes changes)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), changes_(changes) {
  struct stat status{};
  if (descriptor() < 0 || fstat(descriptor(), &status) != 0) fail_with_errno("open", path_);
  if (S_ISDIR(status.st_mode)) fail("{} is a folder, not a file", path_);
  if (!S_ISREG(status.st_mode)) fail("{} is not a regular file", path_);
  size_ = static_cast<std::uint64_t>(status.st_size);
  if (changes == Changes::ignored) return;
  modified_ns_ = in_ns(status.st_mtim);
  status_changed_ns_ = in_ns(status.st_ctim);
  samples_ = hash_of_samples();
}

// There is no seal against writing: before Linux 6.7, a file with one cannot be mapped shared, even for reading.
InputFile::InputFile(std::span<const std::byte> bytes, std::string name)
    : path_(std::move(name)),
      descriptor_(memfd_create("thimble", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
      size_(bytes.size()),
      is_in_memory_(true) {
  if (descriptor() < 0) fail_with_errno("copy", path_);
  write_fully(bytes, path_, [&](auto rest, std::size_t) { return write(descriptor(), rest.data(), rest.size()); });
  if (fcntl(descriptor(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) fail_with_errno("copy", path_);
}

std::size_t InputFile::read_some(std::uint64_t offset, std::span<std::byte> out) const {
  std::size_t done = 0;
  while (done < out.size()) {
    const ssize_t count = pread(descriptor(), out.data() + done, out.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("read", path_);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return done;
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> out) const {
  const bool is_whole = read_some(offset, out) == out.size();
  require_unchanged();
  if (!is_whole) fail("{} is cut short: it ends before the {} bytes at offset {}", path_, out.size(), offset);
}

std::size_t InputFile::hash_of_samples() const {
  constexpr std::size_t kSamples = 32;
  constexpr std::size_t kSampleBytes = 32;
  char bytes[kSamples * kSampleBytes]{};
  const std::uint64_t last_offset = size_ - std::min<std::uint64_t>(size_, kSampleBytes);
  for (std::size_t i = 0; i < kSamples; ++i) {
    read_some(last_offset * i / (kSamples - 1),
              std::as_writable_bytes(std::span(bytes + i * kSampleBytes, kSampleBytes)));
  }
  return std::hash<std::string_view>()({bytes, sizeof bytes});
}

// A write sets the time of modification before it changes a byte, so what was read before this check passes is sound.
// `cp -p` then sets that time back, and files from images and packages often all have the same one. It cannot set back
// the time of the last change of status, but a rename moves that too, so then only the contents can tell.
void InputFile::require_unchanged() const {
  if (changes_ == Changes::ignored) return;
  struct stat status{};
  if (fstat(descriptor(), &status) != 0) fail_with_errno("read", path_);
  const bool looks_the_same = std::cmp_equal(status.st_size, size_) && in_ns(status.st_mtim) == modified_ns_;
  if (looks_the_same && (in_ns(status.st_ctim) == status_changed_ns_ || hash_of_samples() == samples_)) return;
  fail("{} changed while it was in use; load it again, and replace it with mv, not cp, while it is in use", path_);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    target_ = real_path(path_);
    // Naming an unnamed file later goes through /proc.
    if (access("/proc/self/fd", X_OK) == 0) {
      descriptor_ = FileDescriptor(open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    }
    if (descriptor_.get() < 0) {
      set_temporary(temporary_name_beside(target_));
      descriptor_ = FileDescriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    }
    if (exists && descriptor_.get() >= 0) fchmod(descriptor_.get(), status.st_mode & 0777);
  }
  if (descriptor_.get() < 0) {
    set_temporary({});
    fail_with_errno("write", path_);
  }
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  set_temporary({});
}

void AtomicFile::set_temporary(std::string name) {
  if (!temporary_.empty()) replace_unfinished(temporary_.c_str(), nullptr);
  temporary_ = std::move(name);
  if (!temporary_.empty()) replace_unfinished(nullptr, temporary_.c_str());
}

void AtomicFile::remove_unfinished() noexcept {
  for (const char* name : unfinished) {
    if (name != nullptr) unlink(name);
  }
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  write_fully(bytes, path_,
              [&](auto rest, std::size_t) { return ::write(descriptor_.get(), rest.data(), rest.size()); });
}

void AtomicFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  write_fully(bytes, path_, [&](auto rest, std::size_t done) {
    return pwrite(descriptor_.get(), rest.data(), rest.size(), static_cast<off_t>(offset + done));
  });
}

void AtomicFile::commit() {
  if (target_.empty()) return;
  if (fsync(descriptor_.get()) != 0) fail_with_errno("write", path_);
  if (temporary_.empty()) {
    set_temporary(temporary_name_beside(target_));
    const std::string unnamed = format("/proc/self/fd/{}", descriptor_.get());
    if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_with_errno("write", path_);
    }
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno("write", path_);
  set_temporary({});
}

std::string read_text_file(const std::string& path, std::size_t limit_bytes) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) fail_with_errno("open", path);
  return read_text(file.get(), path, limit_bytes);
}

std::string read_text(int descriptor, std::string_view name, std::size_t limit_bytes) {
  const auto check_size = [&](std::size_t bytes) {
    if (bytes > limit_bytes) fail("{} is larger than the limit of {}", name, format_byte_size(limit_bytes));
  };
  if (struct stat status{}; fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) check_size(status.st_size);
  std::string text;
  for (char chunk[4096];;) {
    const ssize_t count = read(descriptor, chunk, sizeof chunk);
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) fail_with_errno("read", name);
    if (count > 0) text.append(chunk, static_cast<std::size_t>(count));
    check_size(text.size());
  }
}

void write_file_atomically(const std::string& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace thimble
