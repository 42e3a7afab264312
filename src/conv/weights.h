// How filters lie in memory. Every instruction set reads the same layouts, and `.thimble` files store them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace thimble::conv {

// The extents of a bank of filters, given as [outputs][inputs][height][width].
struct Filters {
  int outputs = 0;  // Of all groups together.
  int inputs = 0;   // Of one group.
  int height = 1;
  int width = 1;
  int groups = 1;

  int taps() const { return height * width; }
  std::size_t floats_each() const { return static_cast<std::size_t>(inputs) * static_cast<std::size_t>(taps()); }
  int group_outputs() const { return outputs / groups; }
  bool is_depthwise() const { return groups > 1 && inputs == 1 && outputs == groups; }
  bool operator==(const Filters&) const = default;
};

// The numbers are stored in `.thimble` files. Panels are padded with zeros.
enum class Layout : std::uint8_t {
  plain = 0,      // As given.
  panels = 1,     // [group][outputs / 16][height][width][inputs][outputs % 16]
  depthwise = 2,  // [height][width][outputs]
  winograd2 = 3,  // Panels of G g G^T for F(2x2, 3x3), with 4 x 4 in place of height and width.
  winograd4 = 4,  // The same for F(4x4, 3x3), with 6 x 6.
  // These two are for a stride of 2. A 6 x 6 filter of a picture is a 3 x 3 one of its squares of 2 x 2 pixels, each
  // taken as one pixel of 12 channels, and this is winograd4 of that.
  winograd4_folded = 5,
  winograd2_strided = 6,  // Of 3 x 3 filters, with 5 x 5.
};

// How each weight of a layout is stored. A layout and an encoding together say all about a block's bytes. These numbers
// are stored too. Only panels have an encoding other than float32, and conv/narrow_weights.h describes those.
enum class Encoding : std::uint8_t {
  float32 = 0,
  float16 = 1,
  bfloat16 = 2,
  int8 = 3,         // With a scale for each filter.
  offset_int8 = 4,  // With a zero point for each as well.
};

// That of the weights that go with 16-bit rows on this architecture.
#if defined(__aarch64__)
inline constexpr Encoding kHalfEncoding = Encoding::float16;
#else
inline constexpr Encoding kHalfEncoding = Encoding::bfloat16;
#endif

inline bool is_8_bit(Encoding encoding) { return encoding == Encoding::int8 || encoding == Encoding::offset_int8; }
inline int weight_bytes(Encoding encoding) { return encoding == Encoding::float32 ? 4 : is_8_bit(encoding) ? 1 : 2; }

inline bool is_lossless(Layout layout) { return layout <= Layout::depthwise; }

// Whether filters of these extents have a layout that is not lossless.
bool has_winograd_layout(const Filters& filters, Layout layout);

// Such a layout is ordinary panels of these larger filters.
Filters transformed(Filters filters, Layout layout);

// The number of weights, padding included, and the bytes that they take. Both throw on overflow.
std::size_t packed_floats(const Filters& filters, Layout layout);
std::size_t packed_bytes(const Filters& filters, Layout layout, Encoding encoding);

// Writes one filter, [inputs][height][width], to its places in `packed`, which starts out as zeros.
void pack_filter(const Filters& filters, Layout layout, int output, const float* filter, float* packed);

// Where a weight is in a lossless layout. `tap` is y * width + x.
std::size_t packed_index(const Filters& filters, Layout layout, int output, int input, int tap);

}  // namespace thimble::conv
