#include "server/intake/spool.h"

#include <cstring>

#include "server/intake/refusal.h"

namespace thimble::server {
namespace {

bool take(std::atomic<std::uint64_t>& available, std::uint64_t bytes) {
  for (std::uint64_t left = available; left >= bytes;) {
    if (available.compare_exchange_weak(left, left - bytes)) return true;
  }
  return false;
}

}  // namespace

Spool::Spool(SpoolSpace& space, std::optional<std::size_t> most_bytes) : space_(space) {
  if (!most_bytes || *most_bytes > space.memory_bytes) return;
  pages_ = Pages(round_to_pages(*most_bytes));
  if (!take(space.memory_bytes, pages_.size())) pages_ = Pages();
}

Spool::~Spool() {
  const std::size_t held_bytes = pages_.size();
  pages_ = Pages();
  space_.memory_bytes += held_bytes;
  if (file_) space_.disk_bytes += size_;
}

void Spool::append(std::string_view bytes) {
  if (pages_.size() > 0) {
    if (bytes.size() > pages_.size() - size_) fail("the body is longer than the request says");
    std::memcpy(pages_.data() + size_, bytes.data(), bytes.size());
  } else {
    if (!take(space_.disk_bytes, bytes.size()))
      throw Refusal(Status::unavailable, "the server is busy: too many large pictures are waiting");
    try {
      if (!file_) file_.emplace(space_.folder);
      file_->append(std::as_bytes(std::span(bytes)));
    } catch (const Error& error) {
      space_.disk_bytes += bytes.size();
      throw Refusal(Status::unavailable, error.what());
    }
  }
  size_ += bytes.size();
}

void Spool::read(std::size_t offset, std::span<std::byte> out) const {
  THIMBLE_CHECK(offset <= size_ && out.size() <= size_ - offset);
  if (file_) return file_->read(offset, out);
  std::memcpy(out.data(), pages_.data() + offset, out.size());
}

}  // namespace thimble::server
