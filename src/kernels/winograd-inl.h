// The input and output transforms of Winograd's minimal filtering (Lavin and Gray, 2016).
//
// F(m x m, 3 x 3) makes an m x m tile of outputs Y from an n x n tile of inputs d, where n = m + 2, and a filter g:
//   Y = A' [(G g G') * (B' d B)] A        with ' for a transpose, and * element by element
// That takes n * n multiplications for each pair of channels where the direct sum takes 9 * m * m: 16 for 36 with
// m = 2, and 36 for 144 with m = 4. G g G' is made once, when the weights are packed. The products, summed over the
// input channels, are multiply_positions(). This file has B' d B and A' [...] A, for the interpolation points 0, 1, -1
// and, with m = 4, also 2 and -2.
//
// Each transform is one of lines, applied along the rows and then down the columns. A vector holds consecutive channels
// of one pixel, so every lane does the same sums and nothing is shuffled.

HWY_INLINE void transform_input_line(const Vector (&d)[4], Vector (&t)[4]) {
  t[0] = hn::Sub(d[0], d[2]);
  t[1] = hn::Add(d[1], d[2]);
  t[2] = hn::Sub(d[2], d[1]);
  t[3] = hn::Sub(d[1], d[3]);
}

// B' = [4  0 -5  0  1  0]
//      [0 -4 -4  1  1  0]    Rows 1 and 2 are the sum and the difference of the same two terms, one of the even inputs
//      [0  4 -4 -1  1  0]    and one of the odd. So are rows 3 and 4. Each term is named for its factor.
//      [0 -2 -1  2  1  0]
//      [0  2 -1 -2  1  0]
//      [0  4  0 -5  0  1]
HWY_INLINE void transform_input_line(const Vector (&d)[6], Vector (&t)[6]) {
  const Vector two = splat(2);
  const Vector four = splat(4);
  const Vector even4 = hn::NegMulAdd(four, d[2], d[4]);
  const Vector odd4 = hn::NegMulAdd(four, d[1], d[3]);
  const Vector even1 = hn::Sub(d[4], d[2]);
  const Vector odd1 = hn::Sub(d[3], d[1]);
  t[0] = hn::MulAdd(four, hn::Sub(d[0], d[2]), even1);
  t[1] = hn::Add(even4, odd4);
  t[2] = hn::Sub(even4, odd4);
  t[3] = hn::MulAdd(two, odd1, even1);
  t[4] = hn::NegMulAdd(two, odd1, even1);
  t[5] = hn::NegMulAdd(four, odd1, hn::Sub(d[5], d[3]));
}

HWY_INLINE void transform_output_line(const Vector (&m)[4], Vector (&y)[2]) {
  y[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
  y[1] = hn::Sub(hn::Sub(m[1], m[2]), m[3]);
}

// A' = [1  1  1  1  1  0]
//      [0  1 -1  2 -2  0]    Column i holds the powers of its interpolation point.
//      [0  1  1  4  4  0]
//      [0  1 -1  8 -8  1]
HWY_INLINE void transform_output_line(const Vector (&m)[6], Vector (&y)[4]) {
  const Vector sum1 = hn::Add(m[1], m[2]);
  const Vector difference1 = hn::Sub(m[1], m[2]);
  const Vector sum2 = hn::Add(m[3], m[4]);
  const Vector difference2 = hn::Sub(m[3], m[4]);
  y[0] = hn::Add(hn::Add(m[0], sum1), sum2);
  y[1] = hn::MulAdd(splat(2), difference2, difference1);
  y[2] = hn::MulAdd(splat(4), sum2, sum1);
  y[3] = hn::MulAdd(splat(8), difference2, hn::Add(difference1, m[5]));
}

// With a stride of 2, two outputs share only their middle input, and one product serves both:
//   y0 = (d0 - d2) g0 + d1 g1 + d2 (g0 + g2)
//   y1 =                        d2 (g0 + g2) + d3 g1 + (d4 - d2) g2
// That is 5 multiplications for 6 along a line, and 25 for 36 in a tile.
HWY_INLINE void transform_input_line(const Vector (&d)[5], Vector (&t)[5]) {
  t[0] = hn::Sub(d[0], d[2]);
  t[1] = d[1];
  t[2] = d[2];
  t[3] = d[3];
  t[4] = hn::Sub(d[4], d[2]);
}

HWY_INLINE void transform_output_line(const Vector (&m)[5], Vector (&y)[2]) {
  y[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
  y[1] = hn::Add(hn::Add(m[4], m[3]), m[2]);
}

template <int kSide>
void transform_input(const TileRow<const float>& in, Target transformed, std::ptrdiff_t position_stride) {
  const float* const* pixels = in.pixels;
  for (int tile = 0; tile < in.tiles; ++tile, transformed.data += transformed.stride) {
    std::ptrdiff_t offsets[kSide];
    THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) offsets[y] = tile * in.advances[y];
    for_each_vector(in.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
      Vector rows[kSide][kSide];
      Vector line[kSide];
      THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) {
        THIMBLE_UNROLL for (int x = 0; x < kSide; ++x) line[x] = lanes.load(pixels[y * kSide + x] + offsets[y] + c);
        transform_input_line(line, rows[y]);
      }
      THIMBLE_UNROLL for (int x = 0; x < kSide; ++x) {
        Vector column[kSide];
        THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) line[y] = rows[y][x];
        transform_input_line(line, column);
        THIMBLE_UNROLL for (int y = 0; y < kSide; ++y)
            lanes.store(column[y], transformed.data + (y * kSide + x) * position_stride + c);
      }
    });
  }
}

template <int kSide, int kOutputs>
void transform_output(Source products, std::ptrdiff_t position_stride, const float* bias, const Clamp* clamp,
                      const TileRow<float>& out) {
  THIMBLE_DEBUG_CHECK(bias != nullptr && !products.one_channel);
  float* const* pixels = out.pixels;
  const Clamp range = clamp != nullptr ? *clamp : Clamp();
  for (int tile = 0; tile < out.tiles; ++tile, products.data += products.stride) {
    std::ptrdiff_t offsets[kOutputs];
    THIMBLE_UNROLL for (int y = 0; y < kOutputs; ++y) offsets[y] = tile * out.advances[y];
    for_each_vector(out.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
      Vector rows[kSide][kOutputs];
      Vector line[kSide];
      const float* in = products.data + c;
      THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) {
        THIMBLE_UNROLL for (int x = 0; x < kSide; ++x, in += position_stride) line[x] = Whole().load(in);
        transform_output_line(line, rows[y]);
      }
      const Vector offset = Whole().load(bias + c);
      THIMBLE_UNROLL for (int x = 0; x < kOutputs; ++x) {
        Vector column[kOutputs];
        THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) line[y] = rows[y][x];
        transform_output_line(line, column);
        THIMBLE_UNROLL for (int y = 0; y < kOutputs; ++y) {
          const Vector sum = hn::Add(column[y], offset);
          lanes.store(clamp != nullptr ? between(sum, range.low, range.high) : sum,
                      pixels[y * kOutputs + x] + offsets[y] + c);
        }
      }
    });
  }
}
