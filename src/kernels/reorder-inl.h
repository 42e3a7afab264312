// Changes of layout and type at the edges of a network.
//
// Inside a network each pixel's channels lie side by side, while ONNX tensors hold a plane for each channel.
// transpose() goes either way, in squares of 4 x 4, which every instruction set can shuffle within 128 bits; the edges
// are copied singly. widen_rgb() turns a picture's bytes into the first layer's floats, and normalises them on the way.

#if HWY_TARGET != HWY_SCALAR
HWY_INLINE void transpose_4x4(const float* in, std::ptrdiff_t in_stride, float* out, std::ptrdiff_t out_stride) {
  const hn::Full128<float> quad;
  const auto row0 = hn::LoadU(quad, in);
  const auto row1 = hn::LoadU(quad, in + in_stride);
  const auto row2 = hn::LoadU(quad, in + 2 * in_stride);
  const auto row3 = hn::LoadU(quad, in + 3 * in_stride);
  const auto low02 = hn::InterleaveLower(quad, row0, row2);
  const auto low13 = hn::InterleaveLower(quad, row1, row3);
  const auto high02 = hn::InterleaveUpper(quad, row0, row2);
  const auto high13 = hn::InterleaveUpper(quad, row1, row3);
  hn::StoreU(hn::InterleaveLower(quad, low02, low13), quad, out);
  hn::StoreU(hn::InterleaveUpper(quad, low02, low13), quad, out + out_stride);
  hn::StoreU(hn::InterleaveLower(quad, high02, high13), quad, out + 2 * out_stride);
  hn::StoreU(hn::InterleaveUpper(quad, high02, high13), quad, out + 3 * out_stride);
}
#endif

void transpose(Block block, Source in, Target out) {
  THIMBLE_DEBUG_CHECK(!in.one_channel);
  int c = 0;
  // A picture's three planes come as three "pixels", too few for a square, and are interleaved instead.
  if (block.pixels == 3 && out.stride == 3) {
    for (; c + kLanes <= block.channels; c += kLanes) {
      hn::StoreInterleaved3(Whole().load(in.data + c), Whole().load(in.data + in.stride + c),
                            Whole().load(in.data + 2 * in.stride + c), Floats(), out.data + 3 * c);
    }
  }
  const auto copy_channel = [&](int channel, int first_pixel) {
    for (int p = first_pixel; p < block.pixels; ++p)
      out.data[channel * out.stride + p] = in.data[p * in.stride + channel];
  };
#if HWY_TARGET != HWY_SCALAR
  for (; c + 4 <= block.channels; c += 4) {
    int p = 0;
    for (; p + 4 <= block.pixels; p += 4) {
      transpose_4x4(in.data + p * in.stride + c, in.stride, out.data + c * out.stride + p, out.stride);
    }
    for (int i = 0; i < 4; ++i) copy_channel(c + i, p);
  }
#endif
  for (; c < block.channels; ++c) copy_channel(c, 0);
}

void widen_rgb(const std::uint8_t* in, int pixels, bool swap, const float* scale, const float* offset, float* out) {
  // Three vectors hold a whole number of pixels, so the factors repeat from one group of three to the next.
  constexpr int kGroup = 3 * kLanes;
  float scales[kGroup];
  float offsets[kGroup];
  for (int i = 0; i < kGroup; ++i) {
    scales[i] = scale[i % 3];
    offsets[i] = offset[i % 3];
  }
  const hn::Rebind<std::uint8_t, Floats> bytes;
  const auto widen_group = [&](const std::uint8_t* from, float* to) THIMBLE_LAMBDA {
    std::uint8_t swapped[kGroup];
    if (swap) {
      hn::Vec<decltype(bytes)> red;
      hn::Vec<decltype(bytes)> green;
      hn::Vec<decltype(bytes)> blue;
      hn::LoadInterleaved3(bytes, from, red, green, blue);
      hn::StoreInterleaved3(blue, green, red, bytes, swapped);
      from = swapped;
    }
    THIMBLE_UNROLL for (int i = 0; i < kGroup; i += kLanes) {
      const Vector value = hn::ConvertTo(Floats(), hn::PromoteTo(Integers(), hn::LoadU(bytes, from + i)));
      Whole().store(hn::MulAdd(value, Whole().load(scales + i), Whole().load(offsets + i)), to + i);
    }
  };
  const std::ptrdiff_t samples = std::ptrdiff_t{3} * pixels;
  std::ptrdiff_t done = 0;
  for (; done + kGroup <= samples; done += kGroup) widen_group(in + done, out + done);
  if (done == samples) return;
  // The last pixels pass through the stack, so that nothing past the ends of the arrays is touched.
  std::uint8_t last_in[kGroup] = {};
  float last_out[kGroup];
  std::memcpy(last_in, in + done, samples - done);
  widen_group(last_in, last_out);
  std::memcpy(out + done, last_out, sizeof(float) * (samples - done));
}
