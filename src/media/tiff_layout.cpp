#include "media/tiff_layout.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "media/tiff_directory.h"

namespace thimble::media {
namespace {

enum Tag : std::uint16_t {
  kSubfileType = 254,
  kWidth = 256,
  kHeight = 257,
  kBits = 258,
  kCompression = 259,
  kPhotometric = 262,
  kSamples = 277,
  kRowsPerStrip = 278,
  kStripBytes = 279,
  kPlanar = 284,
  kTileWidth = 322,
  kTileHeight = 323,
  kTileBytes = 325,
  kSubDirectories = 330,
  kSampleFormat = 339,
  kDngVersion = 50706,
};

constexpr std::uint64_t kSensorMosaic = 32803;
constexpr std::uint64_t kLogLuminance = 32844;
constexpr std::uint64_t kFloatingPoint = 3;
constexpr std::uint64_t kMostSamples = 64;
constexpr std::uint64_t kMostBlocks = 1 << 22;

// The decoder's resident set before it allocates anything, and the tables of any one codec.
constexpr std::size_t kProgramBytes = 6 * kMiB;
constexpr std::size_t kCodecBytes = 256 * kKiB;
// libtiff cuts a sole uncompressed strip into pieces of this size, or of the rows that share their chroma.
constexpr std::size_t kCutStripBytes = 8 * kKiB;
constexpr std::size_t kMostRowsOfChroma = 4;
// LZMA and Zstandard map a window of up to this size, and touch no more of it than a block has.
constexpr std::size_t kWindowBytes = 129 * kMiB;

// These can stop after any row.
bool is_read_by_rows(std::uint64_t compression) {
  // None, three of fax, LZW, JPEG, Deflate, PackBits, Deflate's first number, LZMA and Zstandard.
  constexpr std::uint16_t kCodecs[] = {1, 2, 3, 4, 5, 7, 8, 32773, 32946, 34925, 50000};
  return std::ranges::count(kCodecs, compression) > 0;
}

void require_readable(const TiffLayout& layout) {
  if (layout.is_camera_raw) fail("this is a camera's raw picture; develop it to JPEG or TIFF first");
  if (layout.sample_format == kFloatingPoint && layout.colours < kLogLuminance)
    fail("the TIFF has floating-point samples, which have no set range; convert it to 8 or 16 bits");
  if (layout.bits == 0 || layout.bits > 32 || (layout.bits > 16 && layout.bits % 8 != 0) ||
      (layout.colours == TiffLayout::kPalette && layout.bits > 8))
    fail("a TIFF with {}-bit samples is not supported", layout.bits);
  if (layout.samples > kMostSamples || layout.samples < static_cast<std::uint64_t>(layout.channels()))
    fail("the TIFF is damaged or unsupported (its pixels have {} samples)", layout.samples);
}

std::size_t heap_bytes(const TiffLayout& layout) {
  const TiffLayout::Reading reading = layout.reading();
  const std::size_t width = layout.size.width;
  const std::size_t block_samples = layout.block.width * (layout.is_planar ? 1 : layout.samples);
  const std::size_t row_bytes = divide_up<std::size_t>(block_samples * layout.bits, 8);
  const bool is_plain = layout.compression == TiffLayout::kNone;
  std::size_t rows = layout.block.height;
  if (is_plain && !layout.is_tiled && !layout.is_planar && layout.block.height == layout.size.height)
    rows = std::min(rows, std::max(kMostRowsOfChroma, 2 * kCutStripBytes / row_bytes));
  const std::size_t block_bytes = rows * row_bytes;

  // libtiff holds each tag twice while it reads it, and 16 bytes for each block. The rows are those of JPEG and fax.
  std::size_t reader = kCodecBytes + 3 * layout.tag_bytes + 16 * layout.size.height + 48 * block_samples;
  reader += is_plain ? block_bytes : layout.packed_block_bytes;
  if (layout.compression == TiffLayout::kLzma || layout.compression == TiffLayout::kZstd) reader += block_bytes;
  if (!is_read_by_rows(layout.compression)) reader += 4 * block_bytes;
  if (reading == TiffLayout::Reading::rows)
    return (layout.is_planar ? layout.channels() : 1) * reader + row_bytes + 4 * width;
  return reader + (reading == TiffLayout::Reading::converted && layout.is_planar ? 4 : 1) * block_bytes +
         4 * width * (rows + 1);
}

}  // namespace

TiffLayout::Reading TiffLayout::reading() const {
  const bool libjpeg_converts = colours == kYCbCr && compression == kJpeg && !is_planar;
  if ((colours > kInks && !libjpeg_converts) || compression == kOldJpeg) return Reading::converted;
  return is_tiled || !is_read_by_rows(compression) ? Reading::blocks : Reading::rows;
}

TiffLayout read_tiff_layout(const ByteSource& bytes) {
  const TiffDirectory directory(bytes, 0, bytes.size());
  const auto value = [&](Tag tag, std::uint64_t otherwise) { return directory.find(tag).value_or(otherwise); };
  if (!directory.find(kWidth) || !directory.find(kHeight))
    fail("the TIFF is damaged or cut short (its {} bytes hold no directory with a size)", bytes.size());
  TiffLayout layout{.size = checked_picture_size(value(kWidth, 0), value(kHeight, 0)),
                    .orientation = read_exif_orientation(bytes, 0, bytes.size()),
                    .bits = value(kBits, 1),
                    .samples = value(kSamples, 1),
                    .compression = value(kCompression, TiffLayout::kNone),
                    .sample_format = value(kSampleFormat, 1),
                    .is_tiled = directory.find(kTileWidth).has_value()};
  const TiffLayout::Colours one_channel = layout.bits == 1 ? TiffLayout::kWhiteIsZero : TiffLayout::kBlackIsZero;
  layout.colours = value(kPhotometric, layout.samples >= 3 ? TiffLayout::kRgb : one_channel);
  layout.is_planar = value(kPlanar, 1) == 2 && layout.samples > 1;
  const bool is_preview = value(kSubfileType, 0) % 2 == 1 && directory.find(kSubDirectories);
  layout.is_camera_raw = is_preview || layout.colours == kSensorMosaic || directory.find(kDngVersion);
  const std::uint64_t height = layout.size.height;
  const std::uint64_t strip_rows = value(kRowsPerStrip, 0);
  layout.block = layout.is_tiled
                     ? checked_picture_size(value(kTileWidth, 0), value(kTileHeight, 0))
                     : checked_picture_size(layout.size.width, strip_rows == 0 ? height : std::min(strip_rows, height));

  for (std::uint64_t index = 0; const std::optional<TiffDirectory::Entry> entry = directory.entry(index); ++index) {
    // libtiff passes over a tag that is longer than the file.
    if (entry->count > bytes.size() / entry->value_bytes) continue;
    layout.tag_bytes += entry->count * entry->value_bytes;
    if (layout.packed_block_bytes == 0 && (entry->tag == kStripBytes || entry->tag == kTileBytes))
      layout.packed_block_bytes = std::max<std::uint64_t>(directory.largest(*entry, kMostBlocks).value_or(0), 1);
  }
  // Where the sizes are missing or wrong, libtiff takes the rest of the file.
  if (layout.packed_block_bytes <= 1 || layout.packed_block_bytes > bytes.size())
    layout.packed_block_bytes = bytes.size();
  return layout;
}

PictureHeader read_tiff_header(const ByteSource& bytes) {
  const TiffLayout layout = read_tiff_layout(bytes);
  require_readable(layout);
  const std::size_t heap = heap_bytes(layout);
  const bool has_window = layout.compression == TiffLayout::kLzma || layout.compression == TiffLayout::kZstd;
  return {.codec = Codec::tiff,
          .stored_size = layout.size,
          .orientation = layout.orientation,
          .decoder_bytes = kProgramBytes + heap,
          .data_limit_bytes = heap + (has_window ? (layout.is_planar ? layout.channels() : 1) * kWindowBytes : 0)};
}

}  // namespace thimble::media
