// Softmax over each pixel's channels: out[c] = exp(in[c] - peak) / sum of those, where taking off the largest keeps
// exp() finite.
//
// With many channels, a vector holds neighbouring channels, and each pixel ends in two reductions across its lanes.
// With few, most lanes would idle and the reductions would be most of the work. So a strip of pixels is transposed
// onto the stack, where a vector holds one channel of neighbouring pixels and no lane needs another.

constexpr int kMostTransposedChannels = 24;

// exp(x - peak). It is less exact than exp() only where it is tiny beside the peak's 1.
HWY_INLINE Vector power_below(Vector peak, Vector x) { return exp2_plus(hn::Mul(hn::Sub(x, peak), splat(kLog2E)), 0); }

HWY_INLINE void softmax_of_few(Block block, const float* in, float* out) {
  constexpr int kStrip = 64;
  HWY_ALIGN float planes[kMostTransposedChannels * kStrip];
  float* const end = planes + std::ptrdiff_t{block.channels} * kStrip;
  for (std::ptrdiff_t first = 0; first < block.pixels; first += kStrip) {
    const auto pixels = static_cast<int>(std::min<std::ptrdiff_t>(kStrip, block.pixels - first));
    if (pixels % kLanes != 0) std::fill(planes, end, 0.0F);  // For the idle lanes.
    transpose({pixels, block.channels}, {in + first * block.channels, block.channels}, {planes, kStrip});
    for (float* column = planes; column < planes + pixels; column += kLanes) {
      const std::ptrdiff_t size = end - planes;
      Vector peak = Whole().load(column);
      for (std::ptrdiff_t at = kStrip; at < size; at += kStrip) peak = hn::Max(peak, Whole().load(column + at));
      Vector total = splat(0);
      for (std::ptrdiff_t at = 0; at < size; at += kStrip) {
        const Vector power = power_below(peak, Whole().load(column + at));
        total = hn::Add(total, power);
        Whole().store(power, column + at);
      }
      const Vector share = hn::Div(splat(1), total);
      for (std::ptrdiff_t at = 0; at < size; at += kStrip)
        Whole().store(hn::Mul(Whole().load(column + at), share), column + at);
    }
    transpose({block.channels, pixels}, {planes, kStrip}, {out + first * block.channels, block.channels});
  }
}

// The last vector overlaps the one before it. It is loaded before anything is stored, since `in` may be `out`, and
// only its new lanes are added up.
HWY_INLINE void softmax_of_many(int channels, const float* in, float* out) {
  static_assert(kMostTransposedChannels >= kLanes);
  const int last = channels - kLanes;
  const Vector tail = Whole().load(in + last);
  Vector peak = tail;
  for (int c = 0; c < last; c += kLanes) peak = hn::Max(peak, Whole().load(in + c));
  peak = hn::MaxOfLanes(Floats(), peak);

  const Vector tail_power = power_below(peak, tail);
  Vector total = hn::IfThenZeroElse(hn::FirstN(Floats(), (kLanes - channels % kLanes) % kLanes), tail_power);
  for (int c = 0; c < last; c += kLanes) {
    const Vector power = power_below(peak, Whole().load(in + c));
    total = hn::Add(total, power);
    Whole().store(power, out + c);
  }
  const Vector share = hn::Div(splat(1), hn::SumOfLanes(Floats(), total));
  for (int c = 0; c < last; c += kLanes) Whole().store(hn::Mul(Whole().load(out + c), share), out + c);
  Whole().store(hn::Mul(tail_power, share), out + last);
}

void softmax(Block block, const float* in, float* out) {
  THIMBLE_DEBUG_CHECK(block.channels >= 1);
  if (block.channels <= kMostTransposedChannels) return softmax_of_few(block, in, out);
  for (int p = 0; p < block.pixels; ++p, in += block.channels, out += block.channels)
    softmax_of_many(block.channels, in, out);
}
