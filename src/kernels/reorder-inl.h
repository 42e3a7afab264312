// Changes of layout and type.
//
// Inside a network each pixel's channels lie side by side, while ONNX tensors hold a plane for each channel.
// transpose() goes either way, in squares of 4 x 4, which every instruction set can shuffle within 128 bits. A wider
// vector takes several squares at once, one above the other, so that each store is a whole vector of one plane.
// widen_rgb() turns a picture's bytes into the first layer's floats, and normalises them on the way.

#if HWY_TARGET != HWY_SCALAR
// Four floats from `in`, four from `step` further on, and so on until the vector is full.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_fours(Tag tag, const float* in, std::ptrdiff_t step) {
  constexpr auto kFours = static_cast<std::ptrdiff_t>(hn::MaxLanes(Tag()) / 4);
  if constexpr (kFours == 1) {
    return hn::LoadU(tag, in);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_fours(half, in + kFours / 2 * step, step), load_fours(half, in, step));
  }
}

// Four channels of as many pixels as the vector has lanes.
template <class Tag>
HWY_INLINE void transpose_squares(Tag tag, Source in, Target out) {
  const auto row0 = load_fours(tag, in.data, 4 * in.stride);
  const auto row1 = load_fours(tag, in.data + in.stride, 4 * in.stride);
  const auto row2 = load_fours(tag, in.data + 2 * in.stride, 4 * in.stride);
  const auto row3 = load_fours(tag, in.data + 3 * in.stride, 4 * in.stride);
  const auto low02 = hn::InterleaveLower(tag, row0, row2);
  const auto low13 = hn::InterleaveLower(tag, row1, row3);
  const auto high02 = hn::InterleaveUpper(tag, row0, row2);
  const auto high13 = hn::InterleaveUpper(tag, row1, row3);
  hn::StoreU(hn::InterleaveLower(tag, low02, low13), tag, out.data);
  hn::StoreU(hn::InterleaveUpper(tag, low02, low13), tag, out.data + out.stride);
  hn::StoreU(hn::InterleaveLower(tag, high02, high13), tag, out.data + 2 * out.stride);
  hn::StoreU(hn::InterleaveUpper(tag, high02, high13), tag, out.data + 3 * out.stride);
}

// The block holds at least one call of the above, and the last in each direction overlaps the one before it. Channels
// go a cache line at a time, so that a line is used up before pixels that lie far apart can evict it.
template <class Tag>
HWY_NOINLINE void transpose_in_squares(Block block, Source in, Target out) {
  constexpr auto kPixels = static_cast<int>(hn::MaxLanes(Tag()));
  constexpr int kLineFloats = 16;
  for (int line = 0; line < block.channels; line += kLineFloats) {
    for (int next_pixel = 0; next_pixel < block.pixels; next_pixel += kPixels) {
      const int p = std::min(next_pixel, block.pixels - kPixels);
      for (int next = line; next < std::min(line + kLineFloats, block.channels); next += 4) {
        const int c = std::min(next, block.channels - 4);
        transpose_squares(Tag(), {in.data + p * in.stride + c, in.stride}, {out.data + c * out.stride + p, out.stride});
      }
    }
  }
}
#endif

HWY_NOINLINE void transpose(Block block, Source in, Target out) {
  THIMBLE_DEBUG_CHECK(!in.one_channel);
#if HWY_TARGET != HWY_SCALAR
  if (block.channels >= 4 && block.pixels >= kLanes) return transpose_in_squares<Floats>(block, in, out);
  if (block.channels >= 4 && block.pixels >= 4) return transpose_in_squares<hn::CappedTag<float, 4>>(block, in, out);
#endif
  int first = 0;
  // A picture's three planes come as three "pixels", too few for a square, and are interleaved instead.
  if (block.pixels == 3 && out.stride == 3) {
    for (; first + kLanes <= block.channels; first += kLanes) {
      hn::StoreInterleaved3(Whole().load(in.data + first), Whole().load(in.data + in.stride + first),
                            Whole().load(in.data + 2 * in.stride + first), Floats(), out.data + 3 * first);
    }
  }
  // One side is short, and the inner loop takes the other.
  if (block.pixels < block.channels) {
    for (int p = 0; p < block.pixels; ++p) {
      for (int c = first; c < block.channels; ++c) out.data[c * out.stride + p] = in.data[p * in.stride + c];
    }
    return;
  }
  for (int c = first; c < block.channels; ++c) {
    for (int p = 0; p < block.pixels; ++p) out.data[c * out.stride + p] = in.data[p * in.stride + c];
  }
}

// One vector of the output, for all pixels, if its sources lie within two vectors of the input. Those of a channel
// shuffle of two groups do, and those of repeated channels.
HWY_INLINE bool pick_vector(int pixels, Source in, int in_channels, const int* sources, Target out) {
  const Integers tag;
  const auto wanted = hn::LoadU(tag, sources);
  const int low = std::min(hn::GetLane(hn::MinOfLanes(tag, wanted)), in_channels - kLanes);
  const int high = std::max(hn::GetLane(hn::MaxOfLanes(tag, wanted)) - (kLanes - 1), 0);
  const auto is_low = hn::Lt(wanted, hn::Set(tag, low + kLanes));
  if (!hn::AllFalse(tag, hn::AndNot(is_low, hn::Lt(wanted, hn::Set(tag, high))))) return false;
  const auto lanes =
      hn::IndicesFromVec(Floats(), hn::Sub(wanted, hn::IfThenElse(is_low, hn::Set(tag, low), hn::Set(tag, high))));
  for (int p = 0; p < pixels; ++p, in.data += in.stride, out.data += out.stride) {
    Whole().store(
        hn::IfThenElse(hn::RebindMask(Floats(), is_low), hn::TableLookupLanes(Whole().load(in.data + low), lanes),
                       hn::TableLookupLanes(Whole().load(in.data + high), lanes)),
        out.data);
  }
  return true;
}

void pick_channels(Block block, Source in, int in_channels, const int* sources, Target out) {
  THIMBLE_DEBUG_CHECK(!in.one_channel);
  const bool fills_vectors = block.channels >= kLanes && in_channels >= kLanes;
  for (int next = 0; next < block.channels; next += kLanes) {
    const int first = std::min(next, block.channels - kLanes);  // The last vector overlaps the one before it.
    if (fills_vectors && pick_vector(block.pixels, in, in_channels, sources + first, {out.data + first, out.stride}))
      continue;
    for (int c = next; c < std::min(next + kLanes, block.channels); ++c) {
      for (int p = 0; p < block.pixels; ++p) out.data[p * out.stride + c] = in.data[p * in.stride + sources[c]];
    }
  }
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
