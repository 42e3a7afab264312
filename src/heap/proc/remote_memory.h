// Another process's memory, through /proc/PID/mem, which neither stops it nor disturbs its system calls. It stays tied
// to one program: after an exec or an exit, every access fails.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace thimble::heap {

class RemoteMemory {
 public:
  enum class Access { kRead, kReadAndWrite };

  // See error() for whether it worked.
  RemoteMemory(pid_t pid, Access access);
  // This process's, read directly: the caller knows that what it asks for is mapped.
  static RemoteMemory own() { return {}; }

  int error() const { return error_; }
  int descriptor() const { return file_.get(); }

  bool try_read(std::uint64_t address, std::span<std::byte> out) const;

  // The rest throw on failure.
  void read(std::uint64_t address, std::span<std::byte> out) const;
  // Even to pages that the process itself may not write.
  void write(std::uint64_t address, std::span<const std::byte> bytes) const;
  std::string read_text(std::uint64_t address) const;

  template <class T>
  T read(std::uint64_t address) const {
    T value{};
    read(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  template <class T>
  std::vector<T> read_array(std::uint64_t address, std::uint64_t count) const {
    check_size(count, sizeof(T));
    std::vector<T> items(count);
    read(address, std::as_writable_bytes(std::span(items)));
    return items;
  }

  template <class T>
  void write_value(std::uint64_t address, const T& value) const {
    write(address, std::as_bytes(std::span(&value, 1)));
  }

 private:
  RemoteMemory() = default;

  void check_size(std::uint64_t count, std::size_t item_bytes) const;

  pid_t pid_ = 0;  // 0 for own().
  FileDescriptor file_;
  int error_ = 0;
};

}  // namespace thimble::heap
