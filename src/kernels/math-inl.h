// Elementary functions, to a few units in the last place. The coefficients are minimax fits over the stated ranges.

constexpr float kLog2E = 1.44269504F;

template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

// These pass a NaN in `x` on, which Highway's Min and Max do not promise.
#if HWY_ARCH_ARM_A64
HWY_INLINE Vector at_least(Vector x, float bound) { return Vector(vmaxq_f32(x.raw, splat(bound).raw)); }
HWY_INLINE Vector at_most(Vector x, float bound) { return Vector(vminq_f32(x.raw, splat(bound).raw)); }
#elif HWY_ARCH_X86 && HWY_TARGET != HWY_STATIC_TARGET  // x86 returns the second operand when either is NaN.
HWY_INLINE Vector at_least(Vector x, float bound) { return hn::Max(splat(bound), x); }
HWY_INLINE Vector at_most(Vector x, float bound) { return hn::Min(splat(bound), x); }
#else
HWY_INLINE Vector at_least(Vector x, float bound) { return hn::IfThenElse(hn::Lt(x, splat(bound)), splat(bound), x); }
HWY_INLINE Vector at_most(Vector x, float bound) { return hn::IfThenElse(hn::Gt(x, splat(bound)), splat(bound), x); }
#endif
HWY_INLINE Vector between(Vector x, float low, float high) { return at_most(at_least(x, low), high); }

// Adding this to a float of magnitude below 2^22 rounds it to an integer, ties to even, held in the sum's low bits.
constexpr float kRounder = 12582912.0F;

// 2^f for f in [-0.5, 0.5], with a relative error below 1e-7.
HWY_INLINE Vector exp2_fraction(Vector f) {
  return polynomial(f, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151266F, 0.00132647269F);
}

// 2^n, given n + kRounder + 127 for n in [-127, 128]. The ends of that range give 0 and infinity.
HWY_INLINE Vector power_of_two(Vector biased) {
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Integers(), biased)));
}

// 2^t + addend
HWY_INLINE Vector exp2_plus(Vector t, float addend) {
  const Vector limited = between(t, -127, 128);
  const Vector biased = hn::Add(limited, splat(kRounder + 127));
  const Vector fraction = hn::Sub(limited, hn::Sub(biased, splat(kRounder + 127)));
  return hn::MulAdd(exp2_fraction(fraction), power_of_two(biased), splat(addend));
}

// Keeps its relative accuracy for large x by removing the integer part before scaling.
HWY_INLINE Vector exp(Vector x) {
  const Vector limited = between(x, -88, 89);
  const Vector biased = hn::MulAdd(limited, splat(kLog2E), splat(kRounder + 127));
  const Vector n = hn::Sub(biased, splat(kRounder + 127));
  const Vector rest = hn::MulAdd(n, splat(2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), limited));
  // The largest results have n = 128, and 2^128 is no float, so one doubling is held back.
  const Vector held = hn::IfThenElseZero(hn::Gt(n, splat(0)), splat(1));
  const Vector scaled = hn::Mul(exp2_fraction(hn::Mul(rest, splat(kLog2E))), power_of_two(hn::Sub(biased, held)));
  return hn::Mul(scaled, hn::Add(held, splat(1)));
}

// numerator * sigmoid(x)
HWY_INLINE Vector times_sigmoid(Vector numerator, Vector x) {
  return hn::Div(numerator, exp2_plus(hn::Mul(x, splat(-kLog2E)), 1));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector large = hn::Sub(splat(1), hn::Div(splat(2), exp2_plus(hn::Mul(size, splat(2 * kLog2E)), 1)));
  // Below 0.5 that difference would cancel.
  const Vector factor = polynomial(hn::Mul(x, x), 1.0F, -0.333331484F, 0.133259873F, -0.0530529524F, 0.0172569948F);
  return hn::IfThenElse(hn::Lt(size, splat(0.5F)), hn::Mul(x, factor), hn::CopySign(large, x));
}

// 1 - erf(|x|), with an absolute error below 2e-7. The fit is of its logarithm over [0, 4].
HWY_INLINE Vector erf_complement(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector slope = polynomial(at_most(size, 4), -1.62790859F, -0.918416393F, -0.148481615F, 0.0282536809F,
                                  -0.000774629556F, -0.00148944167F, 0.000445507649F, -4.53585978e-05F);
  return exp2_plus(hn::Mul(slope, size), 0);
}

HWY_INLINE Vector erf(Vector x) { return hn::CopySign(hn::Sub(splat(1), erf_complement(x)), x); }

HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = hn::Mul(splat(0.5F), erf_complement(hn::Mul(x, splat(0.707106781F))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F, 0.0713548163F)));
}

// clamp(round(x / scale), low, high), never NaN. It divides, as ONNX does: a reciprocal would round other ways.
HWY_INLINE Vector quantized_level(Vector x, float scale, float low, float high) {
  const Vector steps = hn::Div(x, splat(scale));
  const Vector limited = hn::Min(hn::IfThenElse(hn::Gt(steps, splat(low)), steps, splat(low)), splat(high));
  return hn::Sub(hn::Add(limited, splat(kRounder)), splat(kRounder));
}
