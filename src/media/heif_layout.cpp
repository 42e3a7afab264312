#include "media/heif_layout.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "base/byte_size.h"

namespace thimble::media {
namespace {

using Box = HeifBoxes::Box;

constexpr std::uint32_t kGridType = 0x67726964;  // "grid"
// By HEVC's number for the chroma format: grey, 4:2:0, 4:2:2 and 4:4:4.
constexpr int kSamplesInFourPixels[] = {4, 6, 8, 12};

// The decoder's resident set before it allocates anything; and the codec's tables and thread, and the file's metadata.
constexpr std::size_t kProgramBytes = 10 * kMiB;
constexpr std::size_t kCodecBytes = 3 * kMiB;
constexpr std::size_t kBytesPerTile = 2 * kKiB;
// Codecs round a picture up to whole blocks, and give it a border.
constexpr std::size_t kBlockSide = 128;

// Empty if the item has none.
vision::Size read_extent(HeifBoxes& boxes, std::uint32_t item) {
  vision::Size size;
  boxes.for_each_property(item, [&](Box box) {
    if (!box.is("ispe")) return;
    boxes.take(box, 4);
    const std::uint32_t width = boxes.take(box, 4);
    size = checked_picture_size(width, boxes.take(box, 4));
  });
  return size;
}

void read_sample_format(HeifBoxes& boxes, std::uint32_t item, HeifLayout& layout) {
  boxes.for_each_property(item, [&](Box box) {
    if (box.is("hvcC")) {
      for (int word = 0; word < 4; ++word) boxes.take(box, 4);
      layout.samples_in_four_pixels = kSamplesInFourPixels[boxes.take(box, 1) % 4];
      layout.sample_bytes = boxes.take(box, 1) % 8 == 0 ? 1 : 2;
    } else if (box.is("av1C")) {
      // From the top bit: tier, more than 8 bits, 12 bits, grey, half the columns of chroma, and half its rows.
      const std::uint32_t flags = boxes.take(box, 3);
      layout.sample_bytes = (flags & 0x40) != 0 ? 2 : 1;
      layout.samples_in_four_pixels = (flags & 0x04) != 0 ? 6 : (flags & 0x08) != 0 ? 8 : 12;
    }
  });
}

// The box has four fractions: a width, a height, and how far right and down the centre is from the picture's. They are
// of the picture as it has been turned so far.
void crop(HeifBoxes& boxes, Box box, HeifLayout& layout) {
  double values[4];
  for (double& value : values) {
    value = static_cast<std::int32_t>(boxes.take(box, 4));
    value /= boxes.take(box, 4);
  }
  auto [width, height, right, down] = values;
  if (layout.orientation.transposes) {
    std::swap(width, height);
    std::swap(right, down);
  }
  const auto cut = [](double wanted, double shift, int& start, int& side) {
    const double kept = std::min<double>(std::floor(wanted + 0.5), side);
    const double margin = std::floor((side - kept) / 2 + shift);
    if (!(kept >= 1 && margin >= -1 && margin + kept <= side + 1))
      fail("the HEIF file is damaged (its crop lies outside the picture)");
    start += static_cast<int>(std::clamp(margin, 0.0, side - kept));
    side = static_cast<int>(kept);
  };
  cut(width, layout.orientation.reverses_columns ? -right : right, layout.left, layout.size.width);
  cut(height, layout.orientation.reverses_rows ? -down : down, layout.top, layout.size.height);
}

void mirror(Orientation& orientation, bool swaps_left_and_right) {
  bool& reverses =
      swaps_left_and_right != orientation.transposes ? orientation.reverses_columns : orientation.reverses_rows;
  reverses = !reverses;
}

// These count, and not the orientation in the file's EXIF, which only repeats them.
void read_transformations(HeifBoxes& boxes, HeifLayout& layout) {
  boxes.for_each_property(layout.item, [&](Box box) {
    if (box.is("clap")) crop(boxes, box, layout);
    if (box.is("imir")) mirror(layout.orientation, boxes.take(box, 1) % 2 == 1);
    // A quarter turn anticlockwise is a mirroring and a transposition.
    for (std::uint32_t turns = box.is("irot") ? boxes.take(box, 1) % 4 : 0; turns > 0; --turns) {
      mirror(layout.orientation, true);
      layout.orientation.transposes = !layout.orientation.transposes;
    }
  });
}

// Returns the item that tells how the samples are coded.
std::uint32_t read_grid(HeifBoxes& boxes, HeifLayout& layout) {
  bool is_grid = false;
  boxes.for_each_item([&](std::uint32_t item, std::uint32_t type, std::uint64_t /*flags_offset*/) {
    is_grid |= item == layout.item && type == kGridType;
  });
  std::uint32_t coded = layout.item;
  boxes.for_each_reference([&](std::uint32_t item, Box list, std::size_t id_bytes) {
    if (!is_grid || item != layout.item || !list.is("dimg")) return;
    Box rest = list;
    coded = boxes.take(rest, id_bytes);
    const vision::Size tile = read_extent(boxes, coded);
    if (tile.width == 0) return;
    // No tile may lie wholly outside the picture. If one does, libheif is left to put them together.
    const int columns = divide_up(layout.size.width, tile.width);
    if (id_bytes * columns * divide_up(layout.size.height, tile.height) != list.end - list.next) return;
    layout.tile = tile;
    layout.columns = columns;
    layout.tiles = list;
    layout.id_bytes = id_bytes;
  });
  return coded;
}

}  // namespace

HeifLayout read_heif_layout(const ByteSource& bytes) {
  HeifBoxes boxes(bytes);
  HeifLayout layout{.item = boxes.primary_item()};
  layout.size = layout.tile = read_extent(boxes, layout.item);
  if (layout.size.width == 0) fail("the HEIF file is damaged (its picture has no size)");
  read_sample_format(boxes, read_grid(boxes, layout), layout);
  read_transformations(boxes, layout);
  return layout;
}

PictureHeader read_heif_header(const ByteSource& bytes) {
  const HeifLayout layout = read_heif_layout(bytes);
  const std::size_t pixels =
      round_up<std::size_t>(layout.tile.width + 1, kBlockSide) * round_up<std::size_t>(layout.tile.height, kBlockSide);
  const std::size_t coded = pixels * layout.samples_in_four_pixels / 4 * layout.sample_bytes;
  const std::size_t rgb = std::size_t{3} * layout.sample_bytes * (layout.tile.width + 16) * (layout.tile.height + 1);
  // First the codec holds the coded data up to three times, its tables, and the picture before and after a filter,
  // beside libheif's copy of it. Then that copy is converted.
  const std::size_t decoding = 3 * std::min<std::uint64_t>(bytes.size(), coded) + pixels + 3 * coded;
  const std::size_t tiles = layout.id_bytes == 0 ? 1 : (layout.tiles.end - layout.tiles.next) / layout.id_bytes;
  const std::size_t heap = kCodecBytes + tiles * kBytesPerTile + (layout.columns - 1) * rgb +
                           std::max(decoding, coded + rgb) + std::size_t{3} * layout.size.width;
  return {.codec = Codec::heif,
          .stored_size = layout.size,
          .orientation = layout.orientation,
          .decoder_bytes = kProgramBytes + heap,
          .data_limit_bytes = heap};
}

}  // namespace thimble::media
