#include "media/piped_pictures.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "media/pipe_start.h"
#include "media/tiff_directory.h"

namespace thimble::media {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kMaxPipedBytes = kGiB;
constexpr std::string_view kJpegStart = "\xFF\xD8\xFF";
constexpr std::string_view kBoundary = "--";

constexpr std::uint8_t kFirstRestart = 0xD0;
constexpr std::uint8_t kStart = 0xD8;
constexpr std::uint8_t kEnd = 0xD9;
constexpr std::uint8_t kFill = 0xFF;
// The index is an APP2 segment of this name, and this tag counts the photograph with its companions (CIPA DC-007).
constexpr std::uint8_t kIndexMarker = 0xE2;
constexpr std::string_view kIndexName = "MPF\0"sv;
constexpr std::uint32_t kPictureCountTag = 0xB001;

}  // namespace

PipedPictures::PipedPictures(std::string source) : source_(std::move(source)), pipe_(open_pipe(source_)) {
  if (pipe_.get() < 0) fail_with_errno("open", source_);
}

bool PipedPictures::next() {
  if (pictures_++ > 0) {
    for (; is_stream_ && companions_ > 0 && pass_to_jpeg(); --companions_) pass_jpeg();
    if (!is_stream_ || !pass_to_jpeg()) return false;
    copy_jpeg();
    return true;
  }
  begin_copy();
  is_stream_ = (peek(2) == kBoundary || peek(4) == "\r\n--") && pass_to_jpeg();
  if (peek(3) == kJpegStart) {
    copy_jpeg();
    for (; !is_stream_ && companions_ > 0 && pass_to_jpeg(); --companions_) pass_jpeg();
    is_stream_ = is_stream_ || jpeg_follows();
  }
  // Even after a lone JPEG, so that the writer is not cut off.
  if (!is_stream_) pass(UINT64_MAX);
  flush();
  return true;
}

void PipedPictures::begin_copy() {
  copy_.emplace(scratch_folder());
  is_copying_ = true;
  passed_bytes_ = 0;
  flushed_ = taken_;
}

void PipedPictures::copy_jpeg() {
  begin_copy();
  companions_ = pass_jpeg();
  flush();
  is_copying_ = false;
}

bool PipedPictures::jpeg_follows() {
  while (peek(3) != kJpegStart && !peek(1).empty() && "\0\r\n\xFF"sv.find(peek(1)) != std::string_view::npos) pass(1);
  return peek(3) == kJpegStart || (peek(2) == kBoundary && pass_to_jpeg());
}

std::uint64_t PipedPictures::pass_jpeg() {
  std::uint64_t pictures = 1;
  pass(2);
  while (pass_to_marker() && peek(2).size() == 2) {
    const auto code = static_cast<std::uint8_t>(peek(2)[1]);
    if (code == kStart) break;  // Some cameras leave out the end marker.
    if (code <= 1 || code == kFill || (code >= kFirstRestart && code <= kEnd)) {
      pass(code == kFill ? 1 : 2);
      if (code == kEnd) break;
      continue;
    }
    pass(2);
    const std::string_view start = peek(2 + kIndexName.size());  // The segment's length counts itself.
    const std::uint32_t length =
        load_number({reinterpret_cast<const std::uint8_t*>(start.data()), std::min<std::size_t>(start.size(), 2)});
    const bool is_index = is_copying_ && code == kIndexMarker && start.ends_with(kIndexName) && length > start.size();
    const std::uint64_t index_offset = passed_bytes_ + start.size();
    pass(length);
    if (!is_index) continue;
    flush();
    const ByteSource copied(path());
    pictures = TiffDirectory(copied, index_offset, passed_bytes_ - index_offset).find(kPictureCountTag).value_or(1);
  }
  return std::max<std::uint64_t>(pictures, 1) - 1;
}

bool PipedPictures::pass_to_jpeg() {
  while (pass_to_marker() && peek(3) != kJpegStart) pass(1);
  return peek(3) == kJpegStart;
}

bool PipedPictures::pass_to_marker() {
  while (!peek(1).empty()) {
    const std::string_view held(buffer_ + taken_, filled_ - taken_);
    const std::size_t place = held.find(static_cast<char>(kFill));
    pass(std::min(place, held.size()));
    if (place != std::string_view::npos) return true;
  }
  return false;
}

void PipedPictures::pass(std::uint64_t count) {
  while (count > 0 && !peek(1).empty()) {
    const std::size_t some = std::min<std::uint64_t>(count, filled_ - taken_);
    taken_ += some;
    count -= some;
    passed_bytes_ += some;
    if (passed_bytes_ > kMaxPipedBytes)
      fail("the pipe holds more than the limit of {} for one picture", format_byte_size(kMaxPipedBytes));
  }
}

std::string_view PipedPictures::peek(std::size_t count) {
  while (filled_ - taken_ < count && !has_ended_) {
    flush();
    filled_ -= taken_;
    std::memmove(buffer_, buffer_ + taken_, filled_);
    flushed_ = taken_ = 0;
    const ssize_t got = read(pipe_.get(), buffer_ + filled_, sizeof buffer_ - filled_);
    if (got < 0 && errno != EINTR) fail_with_errno("read", source_);
    if (got > 0) filled_ += static_cast<std::size_t>(got);
    has_ended_ = got == 0;
  }
  return {buffer_ + taken_, std::min(count, filled_ - taken_)};
}

void PipedPictures::flush() {
  if (is_copying_) copy_.value().append(std::as_bytes(std::span(buffer_ + flushed_, taken_ - flushed_)));
  flushed_ = taken_;
}

}  // namespace thimble::media
