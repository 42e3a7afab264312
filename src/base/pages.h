// Memory straight from the kernel. Unlike malloc's, it leaves the resident set as soon as it is released.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace thimble {

class InputFile;

std::size_t page_bytes();

// What a mapping of `bytes` adds to the resident set once it is all touched.
std::size_t round_to_pages(std::size_t bytes);

class Pages {
 public:
  Pages() = default;
  // Zeroed private memory, never backed by huge pages.
  explicit Pages(std::size_t bytes);
  // A read-only mapping of part of a file. `offset` is a multiple of the page size.
  Pages(const InputFile& file, std::uint64_t offset, std::size_t bytes);
  Pages(Pages&& other) noexcept;
  Pages& operator=(Pages&& other) noexcept;
  ~Pages();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }

  // Makes private memory resident in one call, which is quicker than a fault for each page. Only a hint.
  void touch() const;

  // What `thimble mem` calls these pages, and /proc/PID/maps too if the kernel keeps names.
  void name(const char* text) const;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace thimble
