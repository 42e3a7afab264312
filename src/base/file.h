// Files are read through small buffers, not mapped: touching one byte of a mapping can add 2 MiB to the resident set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace thimble {

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept : descriptor_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  ~FileDescriptor();

  int get() const { return descriptor_; }
  int release() noexcept;

 private:
  int descriptor_;
};

// A regular file, open for reading at any offset from any thread.
class InputFile {
 public:
  enum class Changes {
    ignored,
    refused,  // For a file that is read long after it was opened, and is of no use unless it is still the same.
  };

  explicit InputFile(std::string path, Changes changes = Changes::ignored);
  // A copy of `bytes` in a file of fixed size that exists only in memory. `name` stands for its path in messages.
  InputFile(std::span<const std::byte> bytes, std::string name);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  int descriptor() const { return descriptor_.get(); }
  bool is_in_memory() const { return is_in_memory_; }

  // Fills `out`, or throws if the file ends first. It includes require_unchanged().
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  // Returns the bytes read, fewer than asked only at the end of the file.
  std::size_t read_some(std::uint64_t offset, std::span<std::byte> out) const;

  // With Changes::refused, throws if the file has been written to since it was opened. Renaming or deleting it, or
  // moving another file into its place, is no change. It allocates only to throw.
  void require_unchanged() const;

 private:
  std::size_t hash_of_samples() const;

  std::string path_;
  FileDescriptor descriptor_;
  std::uint64_t size_ = 0;
  bool is_in_memory_ = false;

  Changes changes_ = Changes::ignored;
  std::int64_t modified_ns_ = 0;
  std::int64_t status_changed_ns_ = 0;
  std::size_t samples_ = 0;
};

// A file that appears under its name, whole, on commit(). Until then an older file of that name is untouched.
// Where the file system has O_TMPFILE, even a kill leaves nothing behind. Devices and pipes are written directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes);
  void commit();

  // For a signal handler that is about to end the program.
  static void remove_unfinished() noexcept;

 private:
  void set_temporary(std::string name);

  std::string path_;
  std::string target_;     // `path_` with links followed; empty when writing directly.
  std::string temporary_;  // Set while a temporary name exists.
  FileDescriptor descriptor_;
};

// The whole of a small file, which may be a pipe or under /proc. Throws beyond `limit_bytes`.
std::string read_text_file(const std::string& path, std::size_t limit_bytes);
// The same from an open descriptor, which errors call `name`.
std::string read_text(int descriptor, std::string_view name, std::size_t limit_bytes);

void write_file_atomically(const std::string& path, std::string_view content);

}  // namespace thimble
