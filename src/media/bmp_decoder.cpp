// Rows usually lie bottom first. Plain ones are all of one length, so they are read from the end backwards, and the
// picture is upright. Run lengths can only be followed forwards, so such a picture counts as stored upside down.
#include "media/bmp_decoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"
#include "base/pages.h"

namespace thimble::media {
namespace {

enum Compression : std::uint8_t { kPlain, kRuns8, kRuns4, kBitFields, kJpeg, kPng, kAlphaBitFields };

constexpr std::uint32_t kFileHeaderBytes = 14;
constexpr std::uint32_t kOldestHeaderBytes = 12;
constexpr std::uint32_t kUsualHeaderBytes = 40;
constexpr std::uint32_t kOs2HeaderBytes = 64;

struct BmpLayout {
  vision::Size size;
  bool is_top_first = false;
  bool has_runs = false;
  std::uint32_t bits = 0;
  std::array<std::uint32_t, 3> masks{0xFF0000, 0xFF00, 0xFF};  // Of red, green and blue, above 8 bits.
  std::uint64_t palette_offset = 0;
  std::size_t palette_entry_bytes = 4;
  std::uint64_t pixel_offset = 0;

  std::size_t rgb_row_bytes() const { return std::size_t{3} * size.width; }
  std::size_t packed_row_bytes() const { return divide_up<std::size_t>(std::size_t{bits} * size.width, 8); }
  std::size_t stride_bytes() const { return round_up(packed_row_bytes(), 4); }
};

BmpLayout read_bmp_layout(const ByteSource& bytes) {
  std::uint8_t start[kFileHeaderBytes + kUsualHeaderBytes + 12] = {};
  bytes.read_some(0, start);
  const auto number = [&](std::size_t at, std::size_t size) { return load_number({start + at, size}, false); };
  const std::uint32_t header_bytes = number(14, 4);
  BmpLayout layout{.palette_offset = std::uint64_t{kFileHeaderBytes} + header_bytes, .pixel_offset = number(10, 4)};
  if (bytes.size() < layout.palette_offset) fail("BMP data ends at byte {}, in the header", bytes.size());
  if (header_bytes < kOldestHeaderBytes || layout.pixel_offset < layout.palette_offset)
    fail("the BMP is damaged (its header has {} bytes, and its pixels begin at {})", header_bytes, layout.pixel_offset);

  std::uint32_t compression = kPlain;
  if (header_bytes == kOldestHeaderBytes) {
    layout.size = checked_picture_size(number(18, 2), number(20, 2));
    layout.bits = number(24, 2);
    layout.palette_entry_bytes = 3;
  } else {
    const std::int64_t height = static_cast<std::int32_t>(number(22, 4));
    layout.size = checked_picture_size(number(18, 4), std::abs(height));
    layout.is_top_first = height < 0;
    layout.bits = number(28, 2);
    if (header_bytes >= 20) compression = number(30, 4);
  }

  const std::uint32_t bits = layout.bits;
  layout.has_runs = (compression == kRuns8 && bits == 8) || (compression == kRuns4 && bits == 4);
  const bool has_fields = (compression == kBitFields || compression == kAlphaBitFields) && (bits == 16 || bits == 32) &&
                          header_bytes != kOs2HeaderBytes;
  const bool is_plain = compression == kPlain && (bits == 24 || (std::has_single_bit(bits) && bits <= 32));
  if (!layout.has_runs && !has_fields && !is_plain)
    fail("a BMP with {} bits a pixel and compression {} is not supported", bits, compression);
  if (bits == 16) layout.masks = {0x7C00, 0x3E0, 0x1F};
  for (std::size_t c = 0; c < 3 && has_fields; ++c)
    layout.masks[c] = number(kFileHeaderBytes + kUsualHeaderBytes + 4 * c, 4);
  if (layout.masks == std::array<std::uint32_t, 3>{}) fail("the BMP is damaged (its bit fields are empty)");
  return layout;
}

// The index of pixel `x` among pixels of up to 8 bits.
std::uint8_t index_at(const std::uint8_t* packed, std::size_t x, std::uint32_t bits) {
  return packed[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1U << bits) - 1);
}

class BmpDecoder final : public RowSource {
 public:
  static std::size_t rows_bytes(const BmpLayout& layout) { return layout.rgb_row_bytes() + layout.packed_row_bytes(); }

  BmpDecoder(const ByteSource& bytes, const BmpLayout& layout)
      : bytes_(bytes), layout_(layout), rows_(rows_bytes(layout)), next_offset_(layout.pixel_offset) {
    if (layout.bits > 8) return;
    const std::uint64_t room_bytes = layout.pixel_offset - layout.palette_offset;
    if (room_bytes < layout.palette_entry_bytes) fail("the BMP is damaged (it has no palette)");
    bytes.read_some(layout.palette_offset, {palette_, std::min<std::uint64_t>(room_bytes, sizeof palette_)});
  }

  int width() const override { return layout_.size.width; }
  int height() const override { return layout_.size.height; }

  const std::uint8_t* row(int y) override {
    THIMBLE_CHECK(y < height() && y >= y_);
    while (y_ < y) {
      y_ = layout_.has_runs ? y_ + 1 : y;
      layout_.has_runs ? follow_runs() : read_plain_row();
    }
    return rgb();
  }

 private:
  std::uint8_t* rgb() const { return rows_.as<std::uint8_t>(); }

  [[noreturn]] void fail_at_end() const {
    fail("BMP data ends at byte {}, before all {} rows", bytes_.size(), height());
  }

  // Runs may pass the end of the row, into its padding.
  void paint(std::size_t x, std::uint8_t index) const {
    const std::uint8_t* bgr = palette_ + index * layout_.palette_entry_bytes;
    if (x < static_cast<std::size_t>(width())) std::reverse_copy(bgr, bgr + 3, rgb() + 3 * x);
  }

  void read_plain_row() const {
    std::uint8_t* packed = rgb() + layout_.rgb_row_bytes();
    const std::uint64_t place = layout_.is_top_first ? y_ : height() - 1 - y_;
    if (!bytes_.read(layout_.pixel_offset + place * layout_.stride_bytes(), {packed, layout_.packed_row_bytes()}))
      fail_at_end();
    const std::size_t pixels = width();
    if (layout_.bits <= 8) {
      for (std::size_t x = 0; x < pixels; ++x) paint(x, index_at(packed, x, layout_.bits));
      return;
    }
    for (std::size_t c = 0; c < 3; ++c) unpack_field(packed, layout_.masks[c], rgb() + c);
  }

  void unpack_field(const std::uint8_t* packed, std::uint32_t mask, std::uint8_t* out) const {
    const std::size_t pixels = width();
    const std::size_t pixel_bytes = layout_.bits / 8;
    const int shift = mask == 0 ? 0 : std::countr_zero(mask);
    const std::uint64_t top = std::max(mask >> shift, 1U);
    if (top == 0xFF && shift % 8 == 0 && static_cast<std::size_t>(shift / 8) < pixel_bytes) {
      for (std::size_t x = 0; x < pixels; ++x) out[3 * x] = packed[x * pixel_bytes + shift / 8];
      return;
    }
    for (std::size_t x = 0; x < pixels; ++x) {
      const std::uint64_t value = (load_number({packed + x * pixel_bytes, pixel_bytes}, false) & mask) >> shift;
      out[3 * x] = static_cast<std::uint8_t>((value * 255 + top / 2) / top);
    }
  }

  std::uint8_t next_byte() {
    if (taken_ == buffered_) {
      buffered_ = bytes_.read_some(next_offset_, buffer_);
      if (buffered_ == 0) fail_at_end();
      next_offset_ += buffered_;
      taken_ = 0;
    }
    return buffer_[taken_++];
  }

  // A count and a byte to repeat; or 0 and then 0 to end the row, 1 to end the picture, 2 to move right and on, or the
  // number of pixels that follow as they are, in whole words. What is passed over has the palette's first colour.
  void follow_runs() {
    for (int x = 0; x < width(); ++x) paint(x, 0);
    const std::size_t per_byte = 8 / layout_.bits;
    while (run_y_ == y_) {
      // The last row needs no mark at its end.
      if (y_ == height() - 1 && run_x_ >= static_cast<std::size_t>(width())) return;
      const std::size_t count = next_byte();
      std::uint8_t value = next_byte();
      if (count > 0) {
        for (std::size_t i = 0; i < count; ++i) paint(run_x_++, index_at(&value, i % per_byte, layout_.bits));
      } else if (value < 2) {
        run_x_ = 0;
        run_y_ = value == 0 ? run_y_ + 1 : height();
      } else if (value == 2) {
        run_x_ += next_byte();
        run_y_ += next_byte();
      } else {
        const std::size_t pixels = value;
        for (std::size_t i = 0; i < round_up(pixels, 2 * per_byte); ++i) {
          if (i % per_byte == 0) value = next_byte();
          if (i < pixels) paint(run_x_++, index_at(&value, i % per_byte, layout_.bits));
        }
      }
    }
  }

  const ByteSource& bytes_;
  const BmpLayout layout_;
  const Pages rows_;  // One in RGB, and one as in the file.
  int y_ = -1;
  std::uint8_t palette_[256 * 4] = {};

  std::size_t run_x_ = 0;
  int run_y_ = 0;
  std::uint64_t next_offset_;
  std::size_t buffered_ = 0;
  std::size_t taken_ = 0;
  std::uint8_t buffer_[4096];
};

PictureHeader describe(const BmpLayout& layout) {
  return {.codec = Codec::bmp,
          .stored_size = layout.size,
          .orientation = {.reverses_rows = layout.has_runs && !layout.is_top_first},
          .decoder_bytes = round_to_pages(BmpDecoder::rows_bytes(layout)) + sizeof(BmpDecoder)};
}

}  // namespace

PictureHeader read_bmp_header(const ByteSource& bytes) { return describe(read_bmp_layout(bytes)); }

std::unique_ptr<RowSource> decode_bmp(const ByteSource& bytes, const PictureHeader& header) {
  const BmpLayout layout = read_bmp_layout(bytes);
  require_unchanged(header, describe(layout));
  return std::make_unique<BmpDecoder>(bytes, layout);
}

}  // namespace thimble::media
