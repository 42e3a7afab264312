#include "media/webp_layout.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/arithmetic.h"
#include "base/byte_size.h"

namespace thimble::media {
namespace {

constexpr std::uint64_t kRiffHeaderBytes = 12;
constexpr std::uint64_t kChunkHeaderBytes = 8;
constexpr std::uint64_t kFrameHeaderBytes = 16;
constexpr int kMostChunks = 100'000;

// The decoder's resident set before it allocates anything, and libwebp's own structures.
constexpr std::size_t kProgramBytes = 3584 * kKiB;
constexpr std::size_t kCodecBytes = 256 * kKiB;
// Each band is decoded from the top of the picture, so four take two and a half times as long as one.
constexpr std::size_t kMostBands = 4;
constexpr std::size_t kBandBytes = 3 * kMiB;
// A lossless picture has a group of Huffman tables for each kind of region, and no header says how many.
constexpr std::size_t kLeastTableBytes = 3 * kMiB;

}  // namespace

int WebpLayout::band_rows() const {
  const std::size_t bands = std::min(divide_up(std::size_t{3} * size.width * size.height, kBandBytes), kMostBands);
  return round_up(divide_up(size.height, static_cast<int>(bands)), 2);
}

WebpLayout read_webp_layout(const ByteSource& bytes) {
  WebpLayout layout;
  std::uint64_t offset = kRiffHeaderBytes;
  for (int chunks = 0; chunks < kMostChunks; ++chunks) {
    std::uint8_t chunk[kChunkHeaderBytes + 10] = {};
    if (bytes.read_some(offset, chunk) < kChunkHeaderBytes) break;
    const std::string_view name(reinterpret_cast<const char*>(chunk), 4);
    const std::uint64_t length = load_number({chunk + 4, 4}, false);
    const std::uint8_t* content = chunk + kChunkHeaderBytes;
    const auto number = [&](std::size_t at, std::size_t size) { return load_number({content + at, size}, false); };
    const bool is_first = layout.chunk_bytes == 0;
    if (name == "ANMF" && is_first) {
      layout.left = static_cast<int>(2 * number(0, 3));
      layout.top = static_cast<int>(2 * number(3, 3));
      offset += kChunkHeaderBytes + kFrameHeaderBytes;  // The frame's own chunks follow.
      continue;
    }
    if (name == "VP8X") {
      layout.canvas = checked_picture_size(number(4, 3) + 1, number(7, 3) + 1);
    } else if (name == "EXIF") {
      // Some programs keep the name that it has in a JPEG.
      const std::uint64_t name_bytes = length > 6 && std::memcmp(content, "Exif", 4) == 0 ? 6 : 0;
      layout.orientation = read_exif_orientation(bytes, offset + kChunkHeaderBytes + name_bytes, length - name_bytes);
    } else if ((name == "VP8 " || name == "VP8L") && is_first) {
      constexpr std::uint32_t kSideMask = 0x3FFF;
      layout.chunk_offset = offset;
      layout.chunk_bytes = kChunkHeaderBytes + length;
      if (offset + layout.chunk_bytes > bytes.size())
        fail("WebP data ends at byte {} of {}", bytes.size(), offset + layout.chunk_bytes);
      layout.is_lossless = name == "VP8L";
      layout.size = layout.is_lossless
                        ? checked_picture_size((number(1, 4) & kSideMask) + 1, (number(1, 4) >> 14 & kSideMask) + 1)
                        : checked_picture_size(number(6, 2) & kSideMask, number(8, 2) & kSideMask);
    }
    offset += kChunkHeaderBytes + round_up(length, 2);
  }
  if (layout.chunk_bytes == 0) fail("the WebP is damaged or cut short (its {} bytes hold no picture)", bytes.size());
  if (layout.canvas.width == 0) layout.canvas = layout.size;
  if (layout.left + layout.size.width > layout.canvas.width || layout.top + layout.size.height > layout.canvas.height)
    fail("the WebP is damaged (its picture lies outside its canvas)");
  return layout;
}

PictureHeader read_webp_header(const ByteSource& bytes) {
  const WebpLayout layout = read_webp_layout(bytes);
  const std::size_t width = layout.size.width;
  const std::size_t pixels = width * layout.size.height;
  std::size_t heap = kCodecBytes + layout.chunk_bytes + layout.band_bytes() + 96 * width + 3 * layout.canvas.width;
  // Any pixel may be a copy of a much earlier one, so libwebp keeps them all, at 4 bytes.
  if (layout.is_lossless) heap += 4 * pixels + pixels / 2 + std::min(kLeastTableBytes + pixels / 4, 64 * pixels);
  return {.codec = Codec::webp,
          .stored_size = layout.canvas,
          .orientation = layout.orientation,
          .decoder_bytes = kProgramBytes + heap,
          .data_limit_bytes = heap};
}

}  // namespace thimble::media
