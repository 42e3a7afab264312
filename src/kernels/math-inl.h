// Elementary functions, to a few units in the last place, without branches or tables.
//
// All of them rest on 2^t. Split t into the nearest integer n and a fraction f in [-0.5, 0.5]. Then 2^n is a float
// whose exponent field is written directly, and 2^f is a short polynomial: 2^3.3 = 2^3 * 2^0.3 = 8 * 1.2311. Sigmoid,
// tanh and erf are a few operations around that. The coefficients are minimax fits over the stated ranges.

constexpr float kLog2E = 1.44269504F;
constexpr float kSquareRootOfHalf = 0.707106781F;

// Of float32.
constexpr int kMantissaBits = 23;
constexpr float kExponentBias = 127;

// lowest + higher[0] * x + higher[1] * x^2 + ..., by Horner's rule.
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

// 1.5 * 2^23. Floats of this size are whole numbers, so adding it to one of magnitude below 2^22 rounds that to an
// integer, ties to even, and leaves the integer in the sum's low bits.
constexpr float kRounder = 12582912.0F;
// Adding this also leaves those bits ready to be a float's exponent field.
constexpr float kBiasedRounder = kRounder + kExponentBias;

// 2^f for f in [-0.5, 0.5], with a relative error below 1e-7.
HWY_INLINE Vector exp2_fraction(Vector f) {
  return polynomial(f, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151266F, 0.00132647269F);
}

// 2^n, given n + kBiasedRounder for n in [-127, 128]. The ends of that range give 0 and infinity.
HWY_INLINE Vector power_of_two(Vector biased) {
  return hn::BitCast(Floats(), hn::ShiftLeft<kMantissaBits>(hn::BitCast(Integers(), biased)));
}

// 2^t + addend
HWY_INLINE Vector exp2_plus(Vector t, float addend) {
  const Vector limited = between(t, -kExponentBias, kExponentBias + 1);
  const Vector biased = hn::Add(limited, splat(kBiasedRounder));
  const Vector fraction = hn::Sub(limited, hn::Sub(biased, splat(kBiasedRounder)));
  return hn::MulAdd(exp2_fraction(fraction), power_of_two(biased), splat(addend));
}

// e^x = 2^n * e^(x - n ln 2). Rounding x * log2(e) first, as exp2_plus() would need, loses the low bits of a large x.
HWY_INLINE Vector exp(Vector x) {
  // At these the result is already 0 or infinity.
  constexpr float kUnderflows = -88;
  constexpr float kOverflows = 89;
  // ln 2 = kShortLn2 - kShortLn2Excess. The first has so few bits that n times it is exact (Cody and Waite).
  constexpr float kShortLn2 = 0.693359375F;
  constexpr float kShortLn2Excess = 2.12194440e-4F;
  const Vector limited = between(x, kUnderflows, kOverflows);
  const Vector biased = hn::MulAdd(limited, splat(kLog2E), splat(kBiasedRounder));
  const Vector n = hn::Sub(biased, splat(kBiasedRounder));
  const Vector rest = hn::MulAdd(n, splat(kShortLn2Excess), hn::NegMulAdd(n, splat(kShortLn2), limited));
  // The largest results have n = 128, and 2^128 is no float, so one doubling is held back.
  const Vector held = hn::IfThenElseZero(hn::Gt(n, splat(0)), splat(1));
  const Vector scaled = hn::Mul(exp2_fraction(hn::Mul(rest, splat(kLog2E))), power_of_two(hn::Sub(biased, held)));
  return hn::Mul(scaled, hn::Add(held, splat(1)));
}

// numerator * sigmoid(x)
HWY_INLINE Vector times_sigmoid(Vector numerator, Vector x) {
  const Vector t = hn::Mul(x, splat(-kLog2E));
#if HWY_TARGET == HWY_AVX3
  // A division of 16 lanes takes longer than all the rest. One of Newton's steps from a 14-bit estimate does as well.
  const Vector fraction{_mm512_reduce_ps(t.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
  const Vector power{_mm512_scalef_ps(exp2_fraction(fraction).raw, hn::Sub(t, fraction).raw)};
  const Vector sum = hn::Add(power, splat(1));
  const Vector estimate = hn::ApproximateReciprocal(sum);
  // An infinite sum has an estimate of 0 and an error of NaN, which Min() drops.
  const Vector error = hn::Min(hn::NegMulAdd(sum, estimate, splat(1)), splat(1));
  return hn::Mul(numerator, hn::MulAdd(estimate, error, estimate));
#else
  return hn::Div(numerator, exp2_plus(t, 1));
#endif
}

// tanh |x| = 1 - 2 / (e^(2 |x|) + 1). Near 0 that difference cancels, so x times a polynomial in x^2 stands in.
HWY_INLINE Vector tanh(Vector x) {
  constexpr float kPolynomialBelow = 0.5F;
  const Vector size = hn::Abs(x);
  const Vector large = hn::Sub(splat(1), hn::Div(splat(2), exp2_plus(hn::Mul(size, splat(2 * kLog2E)), 1)));
  const Vector factor = polynomial(hn::Mul(x, x), 1.0F, -0.333331484F, 0.133259873F, -0.0530529524F, 0.0172569948F);
  return hn::IfThenElse(hn::Lt(size, splat(kPolynomialBelow)), hn::Mul(x, factor), hn::CopySign(large, x));
}

// 1 - erf(|x|), with an absolute error below 2e-7. It is 2^(slope * |x|), with the slope fitted over [0, 4].
HWY_INLINE Vector erf_complement(Vector x) {
  constexpr float kEndOfFit = 4;
  const Vector size = hn::Abs(x);
  const Vector slope = polynomial(at_most(size, kEndOfFit), -1.62790859F, -0.918416393F, -0.148481615F, 0.0282536809F,
                                  -0.000774629556F, -0.00148944167F, 0.000445507649F, -4.53585978e-05F);
  return exp2_plus(hn::Mul(slope, size), 0);
}

HWY_INLINE Vector erf(Vector x) { return hn::CopySign(hn::Sub(splat(1), erf_complement(x)), x); }

// x times the normal distribution's share below x. Working from the tail keeps small results accurate.
HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = hn::Mul(splat(0.5F), erf_complement(hn::Mul(x, splat(kSquareRootOfHalf))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)));
}

// x (1 + tanh u) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3), which is x sigmoid(2 u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float kLinear = 1.59576912F;   // 2 sqrt(2 / pi)
  constexpr float kCubic = 0.0713548163F;  // 0.044715 times that
  return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), kLinear, kCubic)));
}

// clamp(round(x / scale), low, high), never NaN. It divides, as ONNX does: a reciprocal would move some ties.
HWY_INLINE Vector quantized_level(Vector x, float scale, float low, float high) {
  const Vector steps = hn::Div(x, splat(scale));
  const Vector limited = hn::Min(hn::IfThenElse(hn::Gt(steps, splat(low)), steps, splat(low)), splat(high));
  return hn::Sub(hn::Add(limited, splat(kRounder)), splat(kRounder));
}
