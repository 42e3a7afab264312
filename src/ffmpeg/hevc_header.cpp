#include "ffmpeg/hevc_header.h"

#include <algorithm>

namespace thimble::ffmpeg {
namespace {

// Parameter sets come before the slices of a packet.
constexpr std::size_t kSearchedBytes = 4096;
constexpr int kMostBufferedFrames = 16;
constexpr std::int64_t kLongestSide = 16888;  // Of the highest level.
// A sequence parameter set of the base layer begins with the last two.
constexpr std::uint8_t kStartCodeAndHeader[] = {0, 0, 1, 0x42, 1};
constexpr std::span<const std::uint8_t> kHeader = std::span(kStartCodeAndHeader).last(2);
// In an hvcC record, of ISO/IEC 14496-15, the low bits of this byte say how long the lengths of units are.
constexpr std::size_t kLengthSizeByte = 21;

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

std::optional<HevcLayout> read_sequence_parameters(Bits bits) {
  const auto lower_layers = static_cast<int>(bits.read(8) >> 1 & 7);
  skip_profiles_and_levels(bits, lower_layers);
  bits.skip_numbers(1);  // Its own number.
  const std::uint32_t chroma = bits.number();
  if (chroma == 3) bits.read(1);  // Whether its planes are coded apart.
  std::int64_t sides[2] = {bits.number(), bits.number()};
  const bool is_too_large = std::max(sides[0], sides[1]) > kLongestSide;
  // The crop is in chroma samples: left, right, top and bottom.
  const std::int64_t crop_units[2] = {chroma == 1 || chroma == 2 ? 2 : 1, chroma == 1 ? 2 : 1};
  for (int edge = bits.read(1) != 0 ? 0 : 4; edge < 4; ++edge) sides[edge / 2] -= crop_units[edge / 2] * bits.number();
  const bool is_deep = bits.number() > 0;
  bits.skip_numbers(2);  // The depths of chroma and of the frame counter.
  if (bits.read(1) != 0) bits.skip_numbers(3 * lower_layers);
  const std::uint32_t other_frames = bits.number();
  bits.skip_numbers(2);  // Reordering and latency.
  const std::uint32_t least_shift = bits.number();
  const std::uint32_t tree_shift = bits.number();
  if (chroma > 3 || is_too_large || std::min(sides[0], sides[1]) < 1 || other_frames >= kMostBufferedFrames ||
      least_shift > 3 || tree_shift > 3 - least_shift) {
    return std::nullopt;
  }
  return HevcLayout{.size = {static_cast<int>(sides[0]), static_cast<int>(sides[1])},
                    .chroma_format = static_cast<int>(chroma),
                    .is_deep = is_deep,
                    .buffered_frames = static_cast<int>(other_frames) + 1,
                    .least_block_side = 8 << least_shift,
                    .tree_block_side = 8 << least_shift << tree_shift};
}

std::optional<HevcLayout> read_after(std::span<const std::uint8_t> mark, std::span<const std::uint8_t> bytes) {
  bytes = bytes.first(std::min(bytes.size(), kSearchedBytes));
  for (auto found = std::ranges::search(bytes, mark); !found.empty(); found = std::ranges::search(bytes, mark)) {
    bytes = {found.end(), bytes.end()};
    if (const std::optional<HevcLayout> layout = read_sequence_parameters(Bits(bytes))) return layout;
  }
  return std::nullopt;
}

bool is_record(std::span<const std::uint8_t> configuration) {
  return configuration.size() > kLengthSizeByte &&
         (configuration[0] != 0 || configuration[1] != 0 || configuration[2] > 1);
}

}  // namespace

std::optional<HevcLayout> hevc_layout_in_configuration(std::span<const std::uint8_t> configuration) {
  if (!is_record(configuration)) return read_after(kStartCodeAndHeader, configuration);
  return read_after(kHeader, configuration.subspan(kLengthSizeByte));
}

std::optional<HevcLayout> hevc_layout_in_packet(std::span<const std::uint8_t> packet,
                                                std::span<const std::uint8_t> configuration) {
  if (!is_record(configuration)) return read_after(kStartCodeAndHeader, packet);
  const std::size_t length_bytes = (configuration[kLengthSizeByte] & 3) + 1;
  while (packet.size() >= length_bytes + kHeader.size()) {
    std::size_t length = 0;
    for (const std::uint8_t byte : packet.first(length_bytes)) length = length << 8 | byte;
    packet = packet.subspan(length_bytes);
    if (std::ranges::equal(packet.first(kHeader.size()), kHeader))
      return read_sequence_parameters(Bits(packet.subspan(kHeader.size())));
    packet = packet.subspan(std::min(length, packet.size()));
  }
  return std::nullopt;
}

}  // namespace thimble::ffmpeg
