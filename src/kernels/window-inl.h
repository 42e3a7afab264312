// Depthwise convolution and pooling: a window slides along a row, and taps are combined by row and then by column.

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
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) lanes.store(sums[p], out + p * row.output.stride + c);
  });
}

template <class Combine>
void slide(const WindowRow& original) {
  const WindowRow row = original;  // A copy, which stores to the output cannot alias.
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

void interpolate(Block block, Source upper, const float* lower, float fraction, const Between* columns, Target out) {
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
