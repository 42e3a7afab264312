#include "onnx/wire.h"

#include <algorithm>
#include <cstring>
#include <protozero/varint.hpp>

#include "base/byte_size.h"
#include "base/error.h"

namespace thimble::onnx {
namespace {

constexpr std::uint64_t kMaxTextBytes = 16 * kMiB;
constexpr std::uint64_t kMaxFieldNumber = (1 << 29) - 1;

[[noreturn]] void fail_damaged(std::uint64_t offset, std::string_view problem) {
  fail("the file is damaged at byte {}: {}; download or export it again", offset, problem);
}

}  // namespace

const char* FileWindow::view(std::uint64_t offset, std::size_t bytes) {
  if (offset < held_.begin || offset + bytes > held_.end) {
    const std::size_t count = file_.read_some(offset, std::as_writable_bytes(std::span(buffer_)));
    held_ = {offset, offset + count};
    if (count < bytes) fail("{} became shorter while it was in use", file_.path());
  }
  return buffer_.data() + (offset - held_.begin);
}

void FileWindow::read(std::uint64_t offset, std::span<std::byte> out) {
  if (out.size() > buffer_.size()) {
    file_.read(offset, out);
  } else if (!out.empty()) {
    std::memcpy(out.data(), view(offset, out.size()), out.size());
  }
}

std::uint64_t FileWindow::take_varint(ByteRange& range) {
  const std::size_t available = std::min<std::uint64_t>(range.size(), protozero::max_varint_length);
  const char* const start = view(range.begin, available);
  const char* cursor = start;
  try {
    const std::uint64_t value = protozero::decode_varint(&cursor, start + available);
    range.begin += static_cast<std::uint64_t>(cursor - start);
    return value;
  } catch (const protozero::exception&) {
    fail_damaged(range.begin, "a number has no end");
  }
}

ByteRange Message::take_bytes(ByteRange& range, std::uint64_t count) const {
  if (count > range.size()) {
    if (range.end != window_->file().size()) fail_damaged(field_offset_, "a field is longer than its message");
    fail("the file is cut short: it ends at byte {}, {} bytes too early; download or export it again", range.end,
         count - range.size());
  }
  range.begin += count;
  return {range.begin - count, range.begin};
}

std::uint64_t Message::take_number(ByteRange& range, Encoding encoding) const {
  if (encoding == Encoding::varint) return window_->take_varint(range);
  const ByteRange bytes = take_bytes(range, encoding == Encoding::fixed32 ? 4 : 8);
  std::uint64_t bits = 0;
  window_->read(bytes.begin, std::as_writable_bytes(std::span(&bits, 1)).first(bytes.size()));
  return bits;
}

bool Message::next() {
  if (rest_.size() == 0) return false;
  field_offset_ = rest_.begin;
  const std::uint64_t key = window_->take_varint(rest_);
  if (key >> 3 == 0 || key >> 3 > kMaxFieldNumber) fail_damaged(field_offset_, "a field has an impossible number");
  field_ = static_cast<std::uint32_t>(key >> 3);
  encoding_ = static_cast<Encoding>(key & 7);
  switch (encoding_) {
    case Encoding::delimited:
      payload_ = take_bytes(rest_, window_->take_varint(rest_));
      return true;
    case Encoding::varint:
    case Encoding::fixed32:
    case Encoding::fixed64:
      number_ = take_number(rest_, encoding_);
      return true;
  }
  fail_damaged(field_offset_, "a field has an unknown encoding");
}

void Message::expect(Encoding encoding) const {
  if (encoding_ != encoding) fail_damaged(field_offset_, "a field has the wrong encoding");
}

std::int64_t Message::integer() const {
  expect(Encoding::varint);
  return static_cast<std::int64_t>(number_);
}

float Message::real() const {
  expect(Encoding::fixed32);
  return std::bit_cast<float>(static_cast<std::uint32_t>(number_));
}

ByteRange Message::bytes() const {
  expect(Encoding::delimited);
  return payload_;
}

std::string Message::text() const {
  const ByteRange range = bytes();
  if (range.size() > kMaxTextBytes) {
    fail("the text at byte {} is longer than the limit of {}", range.begin, format_byte_size(kMaxTextBytes));
  }
  std::string text(range.size(), '\0');
  window_->read(range.begin, std::as_writable_bytes(std::span(text)));
  return text;
}

void Message::for_each_number(Encoding encoding, FunctionRef<void(std::uint64_t)> visit) const {
  if (encoding_ == encoding) {
    visit(number_);
    return;
  }
  for (ByteRange packed = bytes(); packed.size() > 0;) visit(take_number(packed, encoding));
}

std::optional<Message> Message::find(std::uint32_t field) const {
  std::optional<Message> found;
  for (Message cursor = *this; cursor.next();) {
    if (cursor.field() == field) found = cursor;
  }
  return found;
}

std::string Message::text_of(std::uint32_t field) const {
  const std::optional<Message> found = find(field);
  return found ? found->text() : std::string();
}

}  // namespace thimble::onnx
