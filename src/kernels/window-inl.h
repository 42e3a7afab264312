// Depthwise convolution, pooling and bilinear sampling: windows that treat each channel separately.
//
// A vector holds consecutive channels of one pixel, so no lane ever needs its neighbour. One output pixel is
//   out[x][c] = the combination, over rows y and then taps t, of rows[y][x * stride - pad_left + t * dilation][c]
// where the combination is a weighted sum, a plain sum or the maximum. Padding is never stored: the caller leaves out
// the rows beyond the image, and the kernel the taps. With 3 taps and pad_left 1, pixel 0 takes taps 1 and 2 alone.
//
// slide() serves any window, and loads an input once for each output that it is under. convolve_row() serves the usual
// depthwise windows, and loads it once for a run of outputs. convolve_3x3() serves the commonest of those where there
// are registers for all of its weights. All add the taps in the same order, so their bits agree.

struct WeightedSum {
  static constexpr bool kWeighted = true;
  static constexpr float kStart = 0;
  static HWY_INLINE Vector add(Vector sum, Vector input, Vector weight) { return hn::MulAdd(input, weight, sum); }
};

struct Sum {
  static constexpr bool kWeighted = false;
  static constexpr float kStart = 0;
  static HWY_INLINE Vector add(Vector sum, Vector input, Vector /*weight*/) { return hn::Add(sum, input); }
};

struct Largest {
  static constexpr bool kWeighted = false;
  static constexpr float kStart = std::numeric_limits<float>::lowest();
  static HWY_INLINE Vector add(Vector sum, Vector input, Vector /*weight*/) { return hn::Max(sum, input); }
};

template <int kPixels, class Lanes>
HWY_INLINE void store_pixels(const WindowRow& row, Vector (&sums)[kPixels], Lanes lanes, float* out) {
  if (row.clamp != nullptr) {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = between(sums[p], row.clamp->low, row.clamp->high);
  }
  THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p, out += row.output.stride) lanes.store(sums[p], out);
}

// kPixels outputs from column `x` on, over the taps [first_tap, end_tap) of each row.
template <class Combine, int kPixels>
HWY_INLINE void slide_pixels(const WindowRow& row, int x, int first_tap, int end_tap) {
  const std::ptrdiff_t tap_step = row.dilation * row.pixel_stride;
  const std::ptrdiff_t pixel_step = row.stride * row.pixel_stride;
  const std::ptrdiff_t start = (x * row.stride - row.pad_left) * row.pixel_stride + first_tap * tap_step;
  float* out = row.output.data + x * row.output.stride;
  for_each_vector(row.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
    Vector weight = Combine::kWeighted ? lanes.load(row.bias + c) : splat(Combine::kStart);
    Vector sums[kPixels];
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = weight;
    for (int y = 0; y < row.row_count; ++y) {
      const float* in = row.rows[y];
      std::ptrdiff_t at = start + c;
      std::ptrdiff_t weight_at = (y * row.kernel_width + first_tap) * row.weight_stride + c;
      for (int tap = first_tap; tap < end_tap; ++tap, at += tap_step, weight_at += row.weight_stride) {
        if constexpr (Combine::kWeighted) weight = lanes.load(row.weights + weight_at);
        THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
          sums[p] = Combine::add(sums[p], lanes.load(in + at + p * pixel_step), weight);
        }
      }
    }
    store_pixels(row, sums, lanes, out + c);
  });
}

template <class Combine>
void slide(const WindowRow& original) {
  // A local copy stays in registers. For all that the compiler knows, each store to the output could change `original`.
  const WindowRow row = original;
  THIMBLE_DEBUG_CHECK(row.kernel_width >= 1 && row.stride >= 1 && row.dilation >= 1);
  // Pixels made at once where no window meets an edge. Their sums do not wait for one another.
  constexpr int kRun = kLanes == 1 ? 1 : 4;
  const int reach = (row.kernel_width - 1) * row.dilation;
  for (int x = 0; x < row.output_width;) {
    const int left = x * row.stride - row.pad_left;
    if (left >= 0 && x + kRun <= row.output_width && left + (kRun - 1) * row.stride + reach < row.input_width) {
      slide_pixels<Combine, kRun>(row, x, 0, row.kernel_width);
      x += kRun;
      continue;
    }
    const int first_tap = left >= 0 ? 0 : (row.dilation - 1 - left) / row.dilation;
    const int taps_inside = std::max(row.input_width - left + row.dilation - 1, 0) / row.dilation;
    slide_pixels<Combine, 1>(row, x, first_tap, std::min(taps_inside, row.kernel_width));
    ++x;
  }
}

// Left to itself, GCC loads a value again for each x86 instruction that uses it, and loads then set the pace.
HWY_INLINE Vector in_register(Vector value) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_STATIC_TARGET
  asm("" : "+v"(value.raw));
#endif
  return value;
}

// Enough sums to hide the latency of a multiply-add, with registers to spare for a row of weights.
constexpr int kDepthwisePixels = 7;

// Makes kDepthwisePixels outputs from column `x` on, loading each input once for all the outputs that it is under.
// Every window touches the image, so only the first and the last kTaps - 1 columns can lie outside it.
template <int kTaps, int kStride>
HWY_INLINE void convolve_pixels(const WindowRow& row, int x) {
  constexpr int kColumns = (kDepthwisePixels - 1) * kStride + kTaps;
  const int left = x * kStride - row.pad_left;
  for_each_vector(row.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
    Vector sums[kDepthwisePixels];
    THIMBLE_UNROLL for (Vector& sum : sums) sum = lanes.load(row.bias + c);
    const float* next_weight = row.weights + c;
    for (int y = 0; y < row.row_count; ++y) {
      Vector weights[kTaps];
      THIMBLE_UNROLL for (int tap = 0; tap < kTaps; ++tap, next_weight += row.weight_stride) weights[tap] =
          lanes.load(next_weight);
      const float* in = row.rows[y] + c;
      std::ptrdiff_t at = left * row.pixel_stride;
      THIMBLE_UNROLL for (int column = 0; column < kColumns; ++column, at += row.pixel_stride) {
        if (column < kTaps - 1 && left + column < 0) continue;
        if (column > kColumns - kTaps && left + column >= row.input_width) continue;
        const Vector input = in_register(lanes.load(in + at));
        THIMBLE_UNROLL for (int p = 0; p < kDepthwisePixels; ++p) {
          const int tap = column - p * kStride;
          if (tap >= 0 && tap < kTaps) sums[p] = hn::MulAdd(input, weights[tap], sums[p]);
        }
      }
    }
    store_pixels(row, sums, lanes, row.output.data + x * row.output.stride + c);
  });
}

template <int kTaps, int kStride>
HWY_NOINLINE void convolve_row(const WindowRow& original) {
  const WindowRow row = original;  // As in slide().
  THIMBLE_DEBUG_CHECK(row.output_width >= kDepthwisePixels);
  for (int next = 0; next < row.output_width; next += kDepthwisePixels) {
    const int x = std::min(next, row.output_width - kDepthwisePixels);  // The last run overlaps the one before it.
    convolve_pixels<kTaps, kStride>(row, x);
  }
}

// Three whole rows at a stride of 1, with at most a column of padding on either side. Each vector of channels goes
// along the row with its nine weights and the window's nine inputs in registers, so an output takes three loads. Its
// sum is one chain, which a processor that runs out of order overlaps with the next outputs'.
[[maybe_unused]] HWY_NOINLINE void convolve_3x3(const WindowRow& original) {
  const WindowRow row = original;  // As in slide().
  const float low = row.clamp != nullptr ? row.clamp->low : -std::numeric_limits<float>::infinity();
  const float high = row.clamp != nullptr ? row.clamp->high : std::numeric_limits<float>::infinity();
  for_each_vector(row.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
    const float* const rows[3] = {row.rows[0] + c, row.rows[1] + c, row.rows[2] + c};
    const Vector bias = lanes.load(row.bias + c);
    Vector weights[3][3];
    Vector window[3][3];
    THIMBLE_UNROLL for (int y = 0; y < 3; ++y) {
      THIMBLE_UNROLL for (int tap = 0; tap < 3; ++tap) {
        weights[y][tap] = lanes.load(row.weights + (3 * y + tap) * row.weight_stride + c);
      }
      window[y][1] = lanes.load(rows[y]);
      window[y][2] = lanes.load(rows[y] + row.pixel_stride);
    }
    float* out = row.output.data + c;
    // Over taps [first, end) of a window whose tap 0 is in column `column`.
    const auto put = [&](int first, int end, int column) THIMBLE_LAMBDA {
      Vector sum = bias;
      THIMBLE_UNROLL for (int y = 0; y < 3; ++y) {
        THIMBLE_UNROLL for (int tap = first; tap < end; ++tap) {
          sum = hn::MulAdd(window[y][column + tap], weights[y][tap], sum);
        }
      }
      lanes.store(between(sum, low, high), out);
      out += row.output.stride;
    };
    if (row.pad_left == 1) put(1, 3, 0);
    std::ptrdiff_t at = 2 * row.pixel_stride;
    for (int x = 2; x < row.input_width; ++x, at += row.pixel_stride) {
      THIMBLE_UNROLL for (int y = 0; y < 3; ++y) {
        window[y][0] = window[y][1];
        window[y][1] = window[y][2];
        window[y][2] = in_register(lanes.load(rows[y] + at));
      }
      put(0, 3, 0);
    }
    if (row.output_width == row.input_width - 1 + row.pad_left) put(0, 2, 1);
  });
}

void depthwise(const WindowRow& row) {
  THIMBLE_DEBUG_CHECK(row.weights != nullptr && row.bias != nullptr);
  const bool windows_touch_image =
      row.pad_left < row.kernel_width && (row.output_width - 1) * row.stride - row.pad_left < row.input_width;
  if constexpr (kLanes == 16) {
    const int pad_right = row.output_width + 2 - row.input_width - row.pad_left;
    const bool is_3x3 = row.kernel_width == 3 && row.row_count == 3 && row.stride == 1 && row.dilation == 1;
    if (is_3x3 && row.input_width >= 2 && (row.pad_left | pad_right | 1) == 1) return convolve_3x3(row);
  }
  if constexpr (kLanes >= 4) {
    if (row.dilation == 1 && row.stride <= 2 && row.output_width >= kDepthwisePixels && windows_touch_image) {
      if (row.kernel_width == 3) return row.stride == 1 ? convolve_row<3, 1>(row) : convolve_row<3, 2>(row);
      if (row.kernel_width == 5) return row.stride == 1 ? convolve_row<5, 1>(row) : convolve_row<5, 2>(row);
    }
  }
  slide<WeightedSum>(row);
}

void interpolate(Block block, Source upper, const float* lower, float fraction, const Between* columns, Target out) {
  THIMBLE_DEBUG_CHECK(!upper.one_channel);
  const auto mix = [](Vector a, Vector b, float share)
                       THIMBLE_LAMBDA { return hn::MulAdd(hn::Sub(b, a), splat(share), a); };
  for (int p = 0; p < block.pixels; ++p, out.data += out.stride) {
    const Between column = columns[p];
    for_each_vector(block.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
      const std::ptrdiff_t left = column.first * upper.stride + c;
      const std::ptrdiff_t right = column.second * upper.stride + c;
      const Vector above = mix(lanes.load(upper.data + left), lanes.load(upper.data + right), column.fraction);
      const Vector below = mix(lanes.load(lower + left), lanes.load(lower + right), column.fraction);
      lanes.store(mix(above, below, fraction), out.data + c);
    });
  }
}
