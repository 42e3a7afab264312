// From narrow rows and weights to floats, for the kernels that compute in float32; and the padding of a picture's three
// channels to the four that make whole words.

template <Storage kStorage>
HWY_INLINE void widen_block(Block block, const NarrowSource& source, Target out) {
  const std::byte* in = source.data;
  const std::ptrdiff_t stride = source.stride_bytes;
  const Vector scale = splat(source.scale);
  const Vector zero_point = splat(static_cast<float>(source.zero_point));
  const auto real = [&](const std::byte* from) THIMBLE_LAMBDA {
    const Vector stored = load_narrow<kStorage>(from);
    return kStorage == Storage::uint8 ? hn::Mul(hn::Sub(stored, zero_point), scale) : stored;
  };
  if (stride == block.channels * kValueBytes<kStorage> && out.stride == block.channels) {
    block = {1, block.pixels * block.channels};
  }
  const int whole = block.channels / kLanes * kLanes;
  if (whole == kLanes) {  // The usual part of a wide layer, for which an inner loop would double the time.
    for (int p = 0; p < block.pixels; ++p) Whole().store(real(in + p * stride), out.data + p * out.stride);
  } else {
    for (int p = 0; p < block.pixels; ++p) {
      for (int c = 0; c < whole; c += kLanes)
        Whole().store(real(in + p * stride + c * kValueBytes<kStorage>), out.data + p * out.stride + c);
    }
  }
  // What is left of a pixel is read on into the next ones, as long as there are enough of them.
  const Part rest{block.channels - whole};
  const std::ptrdiff_t rest_bytes = rest.count * kValueBytes<kStorage>;
  in += whole * kValueBytes<kStorage>;
  for (int p = 0; rest.count > 0 && p < block.pixels; ++p, in += stride) {
    std::byte last[kLanes * kValueBytes<kStorage>] = {};
    const bool has_room = (block.pixels - 1 - p) * stride + rest_bytes >= std::ssize(last);
    if (!has_room) std::memcpy(last, in, rest_bytes);
    rest.store(real(has_room ? in : last), out.data + p * out.stride + whole);
  }
}

void widen(Block block, const NarrowSource& in, Target out) {
  in.is_bytes ? widen_block<Storage::uint8>(block, in, out) : widen_block<kHalfStorage>(block, in, out);
}

// Calls read(a step's weights, the input's place in the step, the vector of outputs) for each vector of `out`.
template <int kStepInputs, class Read>
HWY_INLINE void widen_steps(const std::byte* panel, int taps, int inputs, float* out, const Read& read) {
  for (int tap = 0; tap < taps; ++tap) {
    for (int first = 0; first < inputs; first += kStepInputs, panel += kStepBytes) {
      THIMBLE_UNROLL for (int i = 0; i < kStepInputs; ++i) {
        if (first + i == inputs) break;
        THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v, out += kLanes) Whole().store(read(panel, i, v), out);
      }
    }
  }
}

// Where an output's inputs share a word, shifts take them apart, and no lane has to move.
void widen_panel(Storage storage, const std::byte* panel, int taps, int inputs, float* out) {
  const auto words_at = [](const std::byte* step, int v) THIMBLE_LAMBDA {
    return hn::LoadU(Integers(), reinterpret_cast<const std::int32_t*>(step) + v * kLanes);
  };
  if (storage == Storage::float16) {
    return widen_steps<2>(panel, taps, inputs, out, [](const std::byte* step, int i, int v) THIMBLE_LAMBDA {
      return load_narrow<Storage::float16>(step + (i * kPanel + v * kLanes) * kValueBytes<Storage::float16>);
    });
  }
  if (storage == Storage::bfloat16) {
    return widen_steps<2>(panel, taps, inputs, out, [&](const std::byte* step, int i, int v) THIMBLE_LAMBDA {
      const auto word = words_at(step, v);
      return hn::BitCast(Floats(), hn::ShiftLeft<kHalfBits>(i == 0 ? word : hn::ShiftRight<kHalfBits>(word)));
    });
  }
  const std::ptrdiff_t steps = std::ptrdiff_t{taps} * ((inputs + kWordBytes - 1) / kWordBytes);
  const auto* numbers = reinterpret_cast<const PanelNumbers*>(panel + steps * kStepBytes);
  Vector scales[kPanelVectors];
  hn::Vec<Integers> zero_points[kPanelVectors];
  THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    scales[v] = Whole().load(numbers->scales + v * kLanes);
    zero_points[v] = hn::LoadU(Integers(), numbers->zero_points + v * kLanes);
  }
  widen_steps<kWordBytes>(panel, taps, inputs, out, [&](const std::byte* step, int i, int v) THIMBLE_LAMBDA {
    constexpr int kLowerBits = 24;
    const auto level = hn::ShiftRight<kLowerBits>(hn::ShiftLeftSame(words_at(step, v), kLowerBits - 8 * i));
    return hn::Mul(hn::ConvertTo(Floats(), hn::Sub(level, zero_points[v])), scales[v]);
  });
}

// G is kWinograd4 of conv/weights.cpp. Its middle rows come in pairs that differ in the sign of one term.
HWY_INLINE void transform_filter_line(Vector first, Vector middle, Vector last, Vector (&t)[6]) {
  const Vector ends1 = hn::Mul(hn::Add(first, last), splat(-1.0F / 6));
  const Vector ends2 = hn::MulAdd(first, splat(1.0F / 24), hn::Mul(last, splat(1.0F / 6)));
  t[0] = hn::Mul(first, splat(1.0F / 4));
  t[1] = hn::NegMulAdd(middle, splat(1.0F / 6), ends1);
  t[2] = hn::MulAdd(middle, splat(1.0F / 6), ends1);
  t[3] = hn::MulAdd(middle, splat(1.0F / 12), ends2);
  t[4] = hn::NegMulAdd(middle, splat(1.0F / 12), ends2);
  t[5] = last;
}

void transform_panel(const float* panel, int inputs, float* out) {
  const std::ptrdiff_t stride = std::ptrdiff_t{inputs} * kPanel;  // From one tap, or position, to the next.
  for (std::ptrdiff_t at = 0; at < stride; at += kLanes) {
    const auto tap = [&](int y, int x) THIMBLE_LAMBDA { return Whole().load(panel + (3 * y + x) * stride + at); };
    Vector columns[3][6];
    THIMBLE_UNROLL for (int x = 0; x < 3; ++x) transform_filter_line(tap(0, x), tap(1, x), tap(2, x), columns[x]);
    float* to = out + at;
    THIMBLE_UNROLL for (int y = 0; y < 6; ++y) {
      Vector row[6];
      transform_filter_line(columns[0][y], columns[1][y], columns[2][y], row);
      THIMBLE_UNROLL for (int x = 0; x < 6; ++x, to += stride) Whole().store(row[x], to);
    }
  }
}

template <class Tag, class T>
HWY_INLINE void pad_pixels(Tag tag, const T* in, int pixels, bool swap, T* out) {
  constexpr int kAtOnce = static_cast<int>(hn::MaxLanes(Tag()));
  for (; pixels >= kAtOnce; pixels -= kAtOnce, in += 3 * kAtOnce, out += 4 * kAtOnce) {
    hn::Vec<Tag> first;
    hn::Vec<Tag> second;
    hn::Vec<Tag> third;
    hn::LoadInterleaved3(tag, in, first, second, third);
    hn::StoreInterleaved4(swap ? third : first, second, swap ? first : third, hn::Zero(tag), tag, out);
  }
  for (; pixels > 0; --pixels, in += 3, out += 4) {
    out[0] = in[swap ? 2 : 0];
    out[1] = in[1];
    out[2] = in[swap ? 0 : 2];
    out[3] = 0;
  }
}

void pad_triples(const float* in, int pixels, float* out) { pad_pixels(Floats(), in, pixels, false, out); }

void pad_rgb(const std::uint8_t* in, int pixels, bool swap, std::uint8_t* out) {
  pad_pixels(hn::CappedTag<std::uint8_t, 32>(), in, pixels, swap, out);
}
