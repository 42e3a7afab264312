// The input and output transforms of Winograd's minimal filtering (Lavin and Gray, 2016), for the interpolation
// points 0, 1, -1 and, for F(4, 3), 2 and -2. Each is applied down the columns and then along the rows.

HWY_INLINE void transform_input_line(const Vector (&d)[4], Vector (&t)[4]) {
  t[0] = hn::Sub(d[0], d[2]);
  t[1] = hn::Add(d[1], d[2]);
  t[2] = hn::Sub(d[2], d[1]);
  t[3] = hn::Sub(d[1], d[3]);
}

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

template <int kOutputs>
void transform_input(const float* const* pixels, int channels, float* transformed, std::ptrdiff_t stride) {
  constexpr int kSide = kOutputs + 2;
  for_each_vector(channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
    Vector columns[kSide][kSide];
    Vector line[kSide];
    for (int x = 0; x < kSide; ++x) {
      THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) line[y] = lanes.load(pixels[y * kSide + x] + c);
      transform_input_line(line, columns[x]);
    }
    float* out = transformed + c;
    for (int y = 0; y < kSide; ++y) {
      Vector row[kSide];
      THIMBLE_UNROLL for (int x = 0; x < kSide; ++x) line[x] = columns[x][y];
      transform_input_line(line, row);
      THIMBLE_UNROLL for (int x = 0; x < kSide; ++x, out += stride) lanes.store(row[x], out);
    }
  });
}

template <int kOutputs>
void transform_output(const float* products, std::ptrdiff_t stride, const float* bias, int channels,
                      float* const* pixels) {
  constexpr int kSide = kOutputs + 2;
  for_each_vector(channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
    Vector rows[kSide][kOutputs];
    Vector line[kSide];
    const float* in = products + c;
    THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) {
      THIMBLE_UNROLL for (int x = 0; x < kSide; ++x, in += stride) line[x] = Whole().load(in);
      transform_output_line(line, rows[y]);
    }
    const Vector offset = Whole().load(bias + c);
    THIMBLE_UNROLL for (int x = 0; x < kOutputs; ++x) {
      Vector column[kOutputs];
      THIMBLE_UNROLL for (int y = 0; y < kSide; ++y) line[y] = rows[y][x];
      transform_output_line(line, column);
      THIMBLE_UNROLL for (int y = 0; y < kOutputs; ++y) {
        lanes.store(hn::Add(column[y], offset), pixels[y * kOutputs + x] + c);
      }
    }
  });
}
