// Images as kernels see them. Channels are innermost, and a thread works on an octet: eight channels of one pixel,
// which in halves is one vector. Arithmetic is always in float32, whatever is stored.
#pragma once

#include "cuda/kernels/memory.h"

namespace thimble::cuda {

inline constexpr int kOctet = 8;

struct Octet {
  float value[kOctet];
};

struct Pixel {
  int image;
  int y;
  int x;
};

// `at` is aligned.
THIMBLE_DEVICE Octet load_whole_octet(const std::byte* at, bool is_half, float scale = 1) {
  Octet octet;
  const Vector first = load_vector(at);
  if (is_half) {
    THIMBLE_UNROLL
    for (int i = 0; i < kOctet; ++i) octet.value[i] = scale * widened(first.word[i / 2] >> (i % 2 * 16) & 0xffff);
    return octet;
  }
  const Vector second = load_vector(at + kVectorBytes);
  THIMBLE_UNROLL
  for (int i = 0; i < 4; ++i) {
    octet.value[i] = float_of(first.word[i]);
    octet.value[4 + i] = float_of(second.word[i]);
  }
  return octet;
}

THIMBLE_DEVICE Octet load_floats(const float* aligned) {
  return load_whole_octet(reinterpret_cast<const std::byte*>(aligned), false);
}

// Some channels of a stored image, as a conv::Segment shows them. A stride of 0 repeats.
struct Part {
  THIMBLE_ANYWHERE int value_bytes() const { return is_half ? 2 : 4; }
  THIMBLE_DEVICE const std::byte* start_of(const Memory& memory, Pixel at) const {
    return memory.arena + offset_bytes +
           (at.image * image_bytes + (at.y >> shift_y) * row_bytes + (at.x >> shift_x) * pixel_bytes);
  }
  THIMBLE_DEVICE float value(const std::byte* pixel, int channel) const {
    return is_half ? scale * widened(reinterpret_cast<const std::uint16_t*>(pixel)[channel])
                   : reinterpret_cast<const float*>(pixel)[channel];
  }

  std::ptrdiff_t offset_bytes = 0;
  int image_bytes = 0;
  int row_bytes = 0;
  int pixel_bytes = 0;
  int first_channel = 0;  // Among those of its view.
  int channels = 0;
  float scale = 1;  // Of halves. They are whole numbers if it is not 1.
  std::uint8_t shift_y = 0;
  std::uint8_t shift_x = 0;
  bool is_half = false;
  bool is_aligned = false;  // Each pixel starts on a vector's boundary.
};

// Concat, Split and upsampling stay views here too. Most have one part, which saves them a visit to the tables.
struct View {
  THIMBLE_DEVICE Part part(const Memory& memory, int index) const {
    return index == 0 ? first : memory.table<Part>(others)[index - 1];
  }
  THIMBLE_DEVICE bool has(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }

  // Channels beyond the last are 0.
  THIMBLE_DEVICE Octet octet(const Memory& memory, Pixel at, int first_channel) const {
    Octet octet{};
    THIMBLE_DO_NOT_UNROLL
    for (int index = 0; index < parts; ++index) {
      const Part each = part(memory, index);
      const int own = first_channel - each.first_channel;
      if (own <= -kOctet || own >= each.channels) continue;
      const std::byte* pixel = each.start_of(memory, at);
      if (each.is_aligned && own % kOctet == 0 && own + kOctet <= each.channels)
        return load_whole_octet(pixel + own * each.value_bytes(), each.is_half, each.scale);
      THIMBLE_UNROLL
      for (int i = 0; i < kOctet; ++i) {
        if (own + i >= 0 && own + i < each.channels) octet.value[i] = each.value(pixel, own + i);
      }
    }
    return octet;
  }

  THIMBLE_DEVICE float value(const Memory& memory, Pixel at, int channel) const {
    Part each = first;
    for (int index = 1; channel >= each.first_channel + each.channels; ++index) each = part(memory, index);
    return each.value(each.start_of(memory, at), channel - each.first_channel);
  }

  Part first;
  std::ptrdiff_t others = 0;  // In the tables.
  int parts = 1;
  int height = 0;
  int width = 0;
};

// All of a stored image, to write. Its pixels follow one another, through rows and images.
struct Output {
  // Halves beyond the last channel are written too, as zeros: tensor cores read them, and 0 times NaN is NaN.
  THIMBLE_DEVICE void store(const Memory& memory, int pixel, int first_channel, Octet octet) const {
    std::byte* start = memory.arena + offset_bytes + static_cast<std::ptrdiff_t>(pixel) * pixel_bytes;
    const int count = channels - first_channel;
    if (is_half) {
      float largest = 0;
      THIMBLE_UNROLL
      for (int i = 0; i < kOctet; ++i) {
        if (holds_levels) octet.value[i] = rintf(octet.value[i] * inverse_scale);
        octet.value[i] = i < count ? octet.value[i] : 0;
        largest = fmaxf(largest, fabsf(octet.value[i]));
      }
      if (largest > kLargestHalf) memory.mailbox->has_overflowed = 1;
      Vector halves;
      THIMBLE_UNROLL
      for (int i = 0; i < 4; ++i) halves.word[i] = two_halves(octet.value[2 * i], octet.value[2 * i + 1]);
      if (takes_octets) return store_vector(start + 2 * first_channel, halves);
      // A picture with four halves to a pixel.
      *reinterpret_cast<std::uint64_t*>(start) = halves.word[0] | std::uint64_t{halves.word[1]} << 32;
      return;
    }
    float* floats = reinterpret_cast<float*>(start) + first_channel;
    THIMBLE_UNROLL
    for (int i = 0; i < kOctet; i += 4) {
      const float* four = octet.value + i;
      if (takes_octets) {
        store_vector(floats + i, {{bits_of(four[0]), bits_of(four[1]), bits_of(four[2]), bits_of(four[3])}});
        continue;
      }
      THIMBLE_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (i + k < count) floats[i + k] = four[k];
      }
    }
  }

  std::ptrdiff_t offset_bytes = 0;
  int pixel_bytes = 0;
  int channels = 0;
  bool is_half = false;
  bool takes_octets = false;  // Each pixel is aligned, and has room for whole octets.
  bool holds_levels = false;  // The values are on a grid, and its levels are what is stored.
  float inverse_scale = 1;
};

// One axis of a sliding window.
struct Slide {
  THIMBLE_ANYWHERE int source(int output, int tap) const { return output * stride + tap * dilation - pad; }

  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;
};

}  // namespace thimble::cuda
