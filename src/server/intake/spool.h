// Where a picture waits between its arrival and its turn: in memory while a fixed allowance lasts, and otherwise in a
// nameless file. So neither the number of clients nor the size of their pictures moves the resident set.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/pages.h"
#include "media/scratch_file.h"

namespace thimble::server {

// What all spools may still take. Safe to use from many threads.
struct SpoolSpace {
  std::atomic<std::uint64_t> memory_bytes;
  std::atomic<std::uint64_t> disk_bytes;
  const std::string folder;
};

class Spool {
 public:
  // Without `most_bytes`, it goes to a file.
  Spool(SpoolSpace& space, std::optional<std::size_t> most_bytes);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  // Throws a Refusal if there is no room.
  void append(std::string_view bytes);
  void read(std::size_t offset, std::span<std::byte> out) const;

  // The content is in this file if there is one, and else in memory().
  const media::ScratchFile* file() const { return file_ ? &*file_ : nullptr; }
  std::span<const std::byte> memory() const { return pages_.bytes().first(file_ ? 0 : size_); }

 private:
  SpoolSpace& space_;
  Pages pages_;
  std::optional<media::ScratchFile> file_;
  std::size_t size_ = 0;
};

}  // namespace thimble::server
