#include "base/pages.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <utility>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/file.h"

namespace thimble {

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::size_t round_to_pages(std::size_t bytes) { return round_up(bytes, page_bytes()); }

Pages::Pages(std::size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) fail_with_errno("allocate", format_byte_size(bytes));
  madvise(address, bytes, MADV_NOHUGEPAGE);
  data_ = static_cast<std::byte*>(address);
}

Pages::Pages(const InputFile& file, std::uint64_t offset, std::size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  void* address = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.descriptor(), static_cast<off_t>(offset));
  if (address == MAP_FAILED) fail_with_errno("map", file.path());
  data_ = static_cast<std::byte*>(address);
}

Pages::Pages(Pages&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

Pages& Pages::operator=(Pages&& other) noexcept {
  const Pages old(std::move(*this));
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  return *this;
}

void Pages::touch() const {
#ifdef MADV_POPULATE_WRITE
  if (data_ != nullptr) madvise(data_, size_, MADV_POPULATE_WRITE);
#endif
}

void Pages::name(const char* text) const {
  constexpr int kSetMapping = 0x53564d41;  // PR_SET_VMA, whose operation 0 sets the name.
  if (data_ != nullptr) prctl(kSetMapping, 0UL, data_, size_, text);
}

Pages::~Pages() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace thimble
