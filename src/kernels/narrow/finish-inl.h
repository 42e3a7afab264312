// From 32-bit sums to narrow rows, in one pass.
//
// The loop goes down the pixels of one panel of channels, so that the channels' numbers stay in registers. Constant
// factors are multiplied into those numbers beforehand: with SiLU, the scale and the bias give -x log2(e) directly, and
// the factor after it also takes that back out and divides by the output's scale. One value is then
//
//   t = sum * scale + bias;   level = t * factor / (1 + 2^t) + residual * residual_scale + offset
//
// The loop takes only whole panels of whole groups of pixels. What is left over passes through the stack, or is the
// last group done again, so it runs the same instructions and gives the same bits.

// What is done to each value. The first three are Activation's.
enum class Formula : std::uint8_t { linear, silu, hard_swish, quotient };

// 1 / (1 + 2^t), to a relative error of 5e-4.
HWY_INLINE Vector quick_logistic(Vector t) {
#if HWY_TARGET == HWY_AVX3
  const Vector fraction{_mm512_reduce_ps(t.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  const Vector mantissa = polynomial(fraction, 0.99992522F, 0.69583356F, 0.22606716F, 0.07802452F);
  const Vector sum = hn::Add(Vector{_mm512_scalef_ps(mantissa.raw, t.raw)}, splat(1));
#else
  const Vector limited = between(t, 1 - kExponentBias, kExponentBias - 1);
  const Vector biased = hn::Add(limited, splat(kBiasedRounder));
  const Vector fraction = hn::Sub(limited, hn::Sub(biased, splat(kBiasedRounder)));
  const Vector mantissa = polynomial(fraction, 0.99992807F, 0.69326099F, 0.24261112F, 0.05517167F);
  const Vector sum = hn::MulAdd(mantissa, power_of_two(biased), splat(1));
#endif
#if HWY_ARCH_ARM_A64
  const float32x4_t estimate = vrecpeq_f32(sum.raw);  // Of 8 bits. One of Newton's steps doubles them.
  return Vector(vmulq_f32(estimate, vrecpsq_f32(estimate, sum.raw)));
#else
  return hn::ApproximateReciprocal(sum);
#endif
}

HWY_INLINE Vector as_floats(Vector sums, bool are_integers) {
  return are_integers ? hn::ConvertTo(Floats(), hn::BitCast(Integers(), sums)) : sums;
}

HWY_INLINE Vector load_or(const float* numbers, int first, float absent) {
  return numbers != nullptr ? Whole().load(numbers + first) : splat(absent);
}

// Where one panel of some pixels is.
struct PanelPlaces {
  Source sums;
  const std::byte* residual;  // Null for none.
  std::ptrdiff_t residual_stride;
  std::byte* out;
  std::ptrdiff_t out_stride;

  PanelPlaces from(int pixel) const {
    return {{sums.data + pixel * sums.stride, sums.stride},
            residual != nullptr ? residual + pixel * residual_stride : nullptr,
            residual_stride,
            out + pixel * out_stride,
            out_stride};
  }
};

template <Storage kStorage, Formula kFormula>
HWY_NOINLINE void finish_groups(const Finish& finish, const NarrowTarget& target, int channel, int groups,
                                PanelPlaces at) {
  // Copies stay in registers. For all that the compiler knows, each store of bytes could change the originals.
  const bool takes_integers = finish.scaling.takes_integers;
  const Levels levels = finish.levels;
  const int zero_point = target.zero_point;
  const Vector divisor = splat(target.scale);
  const Vector slope = splat(finish.slope);
  const Clamp clamp = finish.clamp;

  const float before = kFormula == Formula::silu ? -kLog2E : 1;
  const float residual_scale = at.residual != nullptr ? finish.residual.scale / target.scale : 0;
  const Vector offset = splat(-residual_scale * static_cast<float>(finish.residual.zero_point));
  Vector scales[kPanelVectors];
  Vector bias[kPanelVectors];
  Vector factors[kPanelVectors];
  THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    scales[v] = hn::Mul(load_or(finish.scaling.scales, channel + v * kLanes, 1), splat(before));
    bias[v] = hn::Mul(load_or(finish.scaling.bias, channel + v * kLanes, 0), splat(before));
    factors[v] = hn::Mul(load_or(finish.factors, channel + v * kLanes, 1), splat(1 / (before * target.scale)));
  }

  for (; groups > 0; --groups, at = at.from(kGroupPixels)) {
    Vector values[kGroupVectors];
    const auto each = [&](const auto& body) THIMBLE_LAMBDA {
      THIMBLE_UNROLL for (int i = 0; i < kGroupVectors; ++i) body(values[i], i / kPanelVectors, i % kPanelVectors);
    };
    each([&](Vector& x, int p, int v)
             THIMBLE_LAMBDA { x = Whole().load(at.sums.data + p * at.sums.stride + v * kLanes); });
    if constexpr (kFormula == Formula::quotient) {
      if constexpr (kStorage == Storage::uint8)
        each([&](Vector& x, int, int) THIMBLE_LAMBDA { x = hn::Div(x, divisor); });
    } else {
      if (takes_integers) each([&](Vector& x, int, int) THIMBLE_LAMBDA { x = as_floats(x, true); });
      each([&](Vector& x, int /*p*/, int v) THIMBLE_LAMBDA {
        x = hn::MulAdd(x, scales[v], bias[v]);
        if constexpr (kFormula == Formula::linear) {
          x = hn::MulAdd(between(hn::Max(x, hn::Mul(x, slope)), clamp.low, clamp.high), factors[v], offset);
        } else {
          const Vector gate =
              kFormula == Formula::silu ? quick_logistic(x) : between(polynomial(x, 0.5F, 1.0F / 6), 0, 1);
          x = hn::MulAdd(hn::Mul(x, factors[v]), gate, offset);
        }
      });
      if (at.residual != nullptr) {
        each([&](Vector& x, int p, int v) THIMBLE_LAMBDA {
          const std::byte* from = at.residual + p * at.residual_stride + v * kLanes * kValueBytes<kStorage>;
          x = hn::MulAdd(load_narrow<kStorage>(from), splat(residual_scale), x);
        });
      }
    }
    if constexpr (kStorage == Storage::uint8) {
      store_bytes(values, zero_point, levels, at.out, at.out_stride);
    } else {
      each([&](Vector& x, int p, int v)
               THIMBLE_LAMBDA { store_halves(x, at.out + p * at.out_stride + v * kLanes * kValueBytes<kStorage>); });
    }
  }
}

using FinishGroups = void (*)(const Finish&, const NarrowTarget&, int, int, PanelPlaces);

// For a last panel that is not whole, or fewer pixels than a group.
HWY_NOINLINE void finish_on_stack(FinishGroups finish_groups, const Finish& finish, const NarrowTarget& target,
                                  int channel, Block block, const PanelPlaces& places) {
  constexpr int kPixels = 2 * kGroupPixels;
  constexpr std::ptrdiff_t kStride = 2 * kPanel;
  const std::size_t bytes = static_cast<std::size_t>(block.channels) * (target.is_bytes ? 1 : 2);
  float sums[kPixels][kPanel] = {};
  std::byte residual[kPixels][kStride] = {};
  std::byte out[kPixels][kStride];
  for (int first = 0; first < block.pixels; first += kPixels) {
    const PanelPlaces at = places.from(first);
    const int count = std::min(kPixels, block.pixels - first);
    for (int p = 0; p < count; ++p) {
      std::memcpy(sums[p], at.sums.data + p * at.sums.stride, sizeof(float) * block.channels);
      if (at.residual != nullptr) std::memcpy(residual[p], at.residual + p * at.residual_stride, bytes);
    }
    finish_groups(finish, target, channel, (count + kGroupPixels - 1) / kGroupPixels,
                  {{sums[0], kPanel}, at.residual != nullptr ? residual[0] : nullptr, kStride, out[0], kStride});
    for (int p = 0; p < count; ++p) std::memcpy(at.out + p * at.out_stride, out[p], bytes);
  }
}

void finish_block(FinishGroups finish_groups, const Finish& finish, Block block, Source sums, const NarrowTarget& out) {
  THIMBLE_DEBUG_CHECK(!sums.one_channel &&
                      (finish.residual.data == nullptr || finish.residual.is_bytes == out.is_bytes));
  const std::ptrdiff_t value_bytes = out.is_bytes ? 1 : 2;
  for (int c = 0; c < block.channels; c += kPanel) {
    const PanelPlaces at{{sums.data + c, sums.stride},
                         finish.residual.data != nullptr ? finish.residual.data + c * value_bytes : nullptr,
                         finish.residual.stride_bytes,
                         out.data + c * value_bytes,
                         out.stride_bytes};
    if (block.channels - c < kPanel || block.pixels < kGroupPixels) {
      finish_on_stack(finish_groups, finish, out, c, {block.pixels, std::min(kPanel, block.channels - c)}, at);
      continue;
    }
    finish_groups(finish, out, c, block.pixels / kGroupPixels, at);
    if (block.pixels % kGroupPixels != 0) finish_groups(finish, out, c, 1, at.from(block.pixels - kGroupPixels));
  }
}

template <Formula kFormula>
FinishGroups groups_for(const NarrowTarget& out) {
  return out.is_bytes ? finish_groups<Storage::uint8, kFormula> : finish_groups<kHalfStorage, kFormula>;
}

void finish(const Finish& finish, Block block, Source sums, const NarrowTarget& out) {
  THIMBLE_DEBUG_CHECK(finish.slope >= 0 && finish.slope <= 1);
  const FinishGroups groups = finish.activation == Activation::silu     ? groups_for<Formula::silu>(out)
                              : finish.activation == Activation::linear ? groups_for<Formula::linear>(out)
                                                                        : groups_for<Formula::hard_swish>(out);
  finish_block(groups, finish, block, sums, out);
}

void narrow(Block block, Source in, const NarrowTarget& out, const Levels& levels) {
  const FinishGroups groups = groups_for<Formula::quotient>(out);
  const std::ptrdiff_t value_bytes = out.is_bytes ? 1 : 2;
  if (in.stride != block.channels || out.stride_bytes != block.channels * value_bytes) {
    return finish_block(groups, {.levels = levels}, block, in, out);
  }
  // Pixels that lie end to end are cut into panels afresh, since here no channel differs from another.
  const int panels = block.pixels * block.channels / kPanel;
  NarrowTarget flat = out;
  flat.stride_bytes = kPanel * value_bytes;
  finish_block(groups, {.levels = levels}, {panels, kPanel}, {in.data, kPanel}, flat);
  flat.data += panels * flat.stride_bytes;
  finish_block(groups, {.levels = levels}, {1, block.pixels * block.channels % kPanel},
               {in.data + std::ptrdiff_t{panels} * kPanel}, flat);
}

void scale_sums(const Scaling& scaling, Block block, Source sums, Target out) {
  const bool takes_integers = scaling.takes_integers;
  for_each_vector(block.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
    const Vector scale = load_or(scaling.scales, static_cast<int>(c), 1);
    const Vector bias = load_or(scaling.bias, static_cast<int>(c), 0);
    for (int p = 0; p < block.pixels; ++p) {
      const Vector sum = as_floats(lanes.load(sums.data + p * sums.stride + c), takes_integers);
      lanes.store(hn::MulAdd(sum, scale, bias), out.data + p * out.stride + c);
    }
  });
}

void subtract_zero_points(int pixels, const std::int32_t* zero_points, const float* totals, Target sums) {
  for (int p = 0; p < pixels; ++p, totals += sums.stride, sums.data += sums.stride) {
    const auto total = hn::BitCast(Integers(), splat(*totals));
    THIMBLE_UNROLL for (int c = 0; c < kPanel; c += kLanes) {
      const auto sum = hn::BitCast(Integers(), Whole().load(sums.data + c));
      Whole().store(hn::BitCast(Floats(), hn::Sub(sum, hn::Mul(hn::LoadU(Integers(), zero_points + c), total))),
                    sums.data + c);
    }
  }
}
