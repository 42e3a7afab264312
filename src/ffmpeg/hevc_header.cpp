#include "ffmpeg/hevc_header.h"

#include <algorithm>

namespace thimble::ffmpeg {
namespace {

// Parameter sets come before the slices of a packet.
constexpr std::size_t kSearchedBytes = 4096;
constexpr int kMostBufferedFrames = 16;

// A NAL unit's payload, without the bytes that keep start codes out of it. Past its end, every bit is 1.
class Bits {
 public:
  explicit Bits(std::span<const std::uint8_t> bytes) : rest_(bytes) {}

  // The last 32 of them.
  std::uint32_t read(int count) {
    std::uint32_t value = 0;
    for (; count > 0; --count) {
      if (bits_left_ == 0) load_byte();
      value = value << 1 | (byte_ >> --bits_left_ & 1);
    }
    return value;
  }

  // Exp-Golomb.
  std::uint32_t number() {
    int zeros = 0;
    while (zeros < 31 && read(1) == 0) ++zeros;
    return (1U << zeros) - 1 + read(zeros);
  }

  void skip_numbers(int count) {
    while (count-- > 0) number();
  }

 private:
  void load_byte() {
    if (zero_bytes_ >= 2 && !rest_.empty() && rest_[0] == 3) {
      rest_ = rest_.subspan(1);
      zero_bytes_ = 0;
    }
    byte_ = rest_.empty() ? 0xff : rest_[0];
    rest_ = rest_.subspan(rest_.empty() ? 0 : 1);
    zero_bytes_ = byte_ == 0 ? zero_bytes_ + 1 : 0;
    bits_left_ = 8;
  }

  std::span<const std::uint8_t> rest_;
  unsigned byte_ = 0;
  int bits_left_ = 0;
  int zero_bytes_ = 0;
};

void skip_profiles_and_levels(Bits& bits, int lower_layers) {
  constexpr int kProfileBits = 88;
  constexpr int kLevelBits = 8;
  bits.read(kProfileBits + kLevelBits);
  if (lower_layers == 0) return;
  const std::uint32_t present = bits.read(16);  // Two flags for each of up to eight layers.
  for (int layer = 0; layer < lower_layers; ++layer) {
    const std::uint32_t flags = present >> (14 - 2 * layer);
    bits.read(((flags & 2) != 0 ? kProfileBits : 0) + ((flags & 1) != 0 ? kLevelBits : 0));
  }
}

std::optional<HevcLayout> read_sequence_parameters(Bits bits, vision::Size coded_size) {
  const auto lower_layers = static_cast<int>(bits.read(8) >> 1 & 7);
  skip_profiles_and_levels(bits, lower_layers);
  bits.skip_numbers(1);                  // Its own number.
  if (bits.number() == 3) bits.read(1);  // 4:4:4 says whether its planes are coded apart.
  const std::int64_t width = bits.number();
  const std::int64_t height = bits.number();
  if (width != coded_size.width || height != coded_size.height) return std::nullopt;
  if (bits.read(1) != 0) bits.skip_numbers(4);  // The crop.
  bits.skip_numbers(3);                         // The depths of luma, chroma and the frame counter.
  if (bits.read(1) != 0) bits.skip_numbers(3 * lower_layers);
  const std::uint32_t others = bits.number();
  bits.skip_numbers(2);  // Reordering and latency.
  const std::uint32_t least_shift = bits.number();
  const std::uint32_t tree_shift = bits.number();
  if (others >= kMostBufferedFrames || least_shift > 3 || tree_shift > 3 - least_shift) return std::nullopt;
  return HevcLayout{static_cast<int>(others) + 1, 8 << least_shift, 8 << least_shift << tree_shift};
}

}  // namespace

std::optional<HevcLayout> read_hevc_layout(std::span<const std::uint8_t> bytes, vision::Size coded_size) {
  // A unit of type 33 in the base layer begins with these two bytes. So may other data, but then not with that size.
  for (std::size_t at = 2; at < std::min(bytes.size(), kSearchedBytes); ++at) {
    if (bytes[at - 2] != 0x42 || bytes[at - 1] != 0x01) continue;
    if (const std::optional<HevcLayout> layout = read_sequence_parameters(Bits(bytes.subspan(at)), coded_size))
      return layout;
  }
  return std::nullopt;
}

}  // namespace thimble::ffmpeg
