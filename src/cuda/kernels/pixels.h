// Kernels that move pixels, or work within one. Unless one says otherwise, it has an index for each octet that it
// writes, so that neighbouring threads touch neighbouring memory.
#pragma once

#include "cuda/frames/preprocess.h"
#include "cuda/kernels/epilogue.h"

namespace thimble::cuda {

// Further images of a batch are zeros.
struct FitPicture {
  int indices() const { return target.indices(); }

  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    const Target::Place at = target.place_of(index);
    Octet octet{};
    if (at.image == 0) fitted.read(at.x, at.y, octet.value);
    target.finish(memory, at, octet);
  }

  Target target;
  FittedPicture fitted;
};

// Every way to make an image from the pixels of another. They share a kernel, since most of its code is the epilogue.
// A copy may write the image that it reads.
struct Sample {
  enum class Kind : std::uint8_t {
    copy,
    listed,          // Padding and resizing: tables say where each row and column comes from, with -1 for the constant.
    depth_to_space,  // As program::DepthToSpace.
    pick_channels,   // A table has each channel's source.
    from_planes,     // The input is floats, with a plane for each channel. Its view shows the first plane.
    softmax,         // Over each pixel's channels.
  };

  int indices() const { return target.indices(); }

  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    const Target::Place at = target.place_of(index);
    Octet octet;
    if (kind == Kind::copy) {
      octet = input.octet(memory, at, at.first_channel);
    } else if (kind == Kind::listed) {
      octet = listed(memory, at);
    } else if (kind == Kind::softmax) {
      octet = softmax(memory, at);
    } else {
      THIMBLE_UNROLL
      for (int i = 0; i < kOctet; ++i)
        octet.value[i] = picked(memory, at, least(at.first_channel + i, target.output.channels - 1));
    }
    target.finish(memory, at, octet);
  }

  THIMBLE_DEVICE Octet listed(const Memory& memory, const Target::Place& at) const {
    const kernels::Between row = memory.table<kernels::Between>(rows)[at.y];
    const kernels::Between column = memory.table<kernels::Between>(columns)[at.x];
    Octet result{};
    if (row.first < 0 || column.first < 0) {
      Step::each(result, [&](float) { return constant; });
      return result;
    }
    THIMBLE_DO_NOT_UNROLL
    for (int corner = 0; corner < (blends ? 4 : 1); ++corner) {
      const bool is_lower = corner / 2 != 0;
      const bool is_right = corner % 2 != 0;
      const float weight =
          blends ? (is_lower ? row.fraction : 1 - row.fraction) * (is_right ? column.fraction : 1 - column.fraction)
                 : 1;
      if (weight == 0) continue;
      const Pixel source{at.image, is_lower ? row.second : row.first, is_right ? column.second : column.first};
      const Octet values = input.octet(memory, source, at.first_channel);
      THIMBLE_UNROLL
      for (int i = 0; i < kOctet; ++i) result.value[i] += weight * values.value[i];
    }
    return result;
  }

  THIMBLE_DEVICE float picked(const Memory& memory, Pixel at, int channel) const {
    if (kind == Kind::from_planes)
      return reinterpret_cast<const float*>(input.first.start_of(memory, at))[channel * input.height * input.width];
    if (kind == Kind::pick_channels) return input.value(memory, at, memory.table<int>(columns)[channel]);
    const int down = block.take(at.y);
    const int across = block.take(at.x);
    return input.value(memory, at, (down * block.size() + across) * target.output.channels + channel);
  }

  THIMBLE_DEVICE Octet softmax(const Memory& memory, const Target::Place& at) const {
    float largest = -INFINITY;
    float total = 0;
    for (int c = 0; c < target.output.channels; ++c) largest = most(largest, input.value(memory, at, c));
    for (int c = 0; c < target.output.channels; ++c) total += expf(input.value(memory, at, c) - largest);
    Octet octet = input.octet(memory, at, at.first_channel);
    Step::each(octet, [&](float x) { return expf(x - largest) / total; });
    return octet;
  }

  Target target;
  View input;
  Kind kind = Kind::copy;
  std::ptrdiff_t rows = 0;  // These two are in the tables.
  std::ptrdiff_t columns = 0;
  bool blends = false;
  float constant = 0;
  Extent block;
};

// To floats with a plane for each channel. Its indices run along x first.
struct ToPlanes {
  int indices() const { return images * octets.size() * height.size() * width.size(); }

  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    const int x = width.take(index);
    const int y = height.take(index);
    const int first_channel = kOctet * octets.take(index);
    const Octet octet = input.octet(memory, {index, y, x}, first_channel);
    const int plane_floats = input.height * input.width;
    float* first =
        memory.written<float>(output) + (index * channels + first_channel) * plane_floats + y * input.width + x;
    THIMBLE_UNROLL
    for (int i = 0; i < kOctet; ++i) {
      if (first_channel + i < channels) first[i * plane_floats] = octet.value[i];
    }
  }

  View input;
  std::ptrdiff_t output = 0;
  int images = 1;
  int channels = 0;
  Extent octets;
  Extent height;
  Extent width;
};

}  // namespace thimble::cuda
