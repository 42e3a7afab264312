// Loads and stores between narrow values in memory and vectors of floats.
//
// Four vectors of floats make one of bytes, so bytes are stored a group at a time: one panel of channels of as many
// pixels as make four vectors. That is four pixels with AVX-512, two with AVX2 and one with 128-bit vectors.

constexpr int kPanelVectors = kPanel / kLanes;
constexpr int kGroupPixels = std::max(4 / kPanelVectors, 1);
constexpr int kGroupVectors = kGroupPixels * kPanelVectors;
constexpr int kHalfBits = 16;

using Bytes = hn::Rebind<std::uint8_t, Floats>;
using Halves = hn::Rebind<std::uint16_t, Floats>;
using Unsigned = hn::RebindToUnsigned<Floats>;

template <Storage kStorage>
constexpr std::ptrdiff_t kValueBytes = kStorage == Storage::uint8 ? 1 : 2;

// Bytes come as the whole numbers that they are.
template <Storage kStorage>
HWY_INLINE Vector load_narrow(const std::byte* from) {
  if constexpr (kStorage == Storage::uint8) {
    const auto bytes = hn::LoadU(Bytes(), reinterpret_cast<const std::uint8_t*>(from));
    return hn::ConvertTo(Floats(), hn::PromoteTo(Integers(), bytes));
  } else if constexpr (kStorage == Storage::bfloat16) {
    const auto bits = hn::PromoteTo(Unsigned(), hn::LoadU(Halves(), reinterpret_cast<const std::uint16_t*>(from)));
    return hn::BitCast(Floats(), hn::ShiftLeft<kHalfBits>(bits));
  } else {
#if HWY_ARCH_ARM_A64
    return Vector(vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(reinterpret_cast<const std::uint8_t*>(from)))));
#elif HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    const hn::Rebind<hwy::float16_t, Floats> halves;
    return hn::PromoteTo(Floats(), hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
#else
    // Highway's own stand-in for the instruction loses infinities.
    std::uint16_t bits[kLanes];
    float values[kLanes];
    std::memcpy(bits, from, sizeof bits);
    std::ranges::transform(bits, values, float16_to_float);
    return Whole().load(values);
#endif
  }
}

HWY_INLINE void store_halves(Vector values, std::byte* to) {
#if HWY_ARCH_ARM_A64
  vst1_u8(reinterpret_cast<std::uint8_t*>(to), vreinterpret_u8_f16(vcvt_f16_f32(values.raw)));
#else
  // Ties go away from zero, which takes one addition. They are too rare for that to bias a sum.
  const auto rounded = hn::Add(hn::BitCast(Unsigned(), values), hn::Set(Unsigned(), 1U << (kHalfBits - 1)));
  const auto bits = hn::BitCast(Integers(), hn::ShiftRight<kHalfBits>(rounded));
  hn::StoreU(hn::DemoteTo(Halves(), bits), Halves(), reinterpret_cast<std::uint16_t*>(to));
#endif
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 || HWY_ARCH_ARM_A64
using Group = hn::Repartition<std::uint8_t, Floats>;

#if HWY_ARCH_ARM_A64
HWY_INLINE hn::Vec<Group> look_up(const std::uint8_t* table, hn::Vec<Group> indices) {
  constexpr int kQuarter = 64;
  uint8x16_t found = vdupq_n_u8(0);
  THIMBLE_UNROLL for (int first = 0; first < 256; first += kQuarter) {
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), vsubq_u8(indices.raw, vdupq_n_u8(first)));
  }
  return hn::Vec<Group>(found);
}
#else
// A shuffle looks in 16 entries, by the low four bits. Each higher bit then chooses between two halves of the table.
template <int kEntries = 256>
HWY_INLINE hn::Vec<Group> look_up(const std::uint8_t* table, hn::Vec<Group> indices) {
  if constexpr (kEntries == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(Group(), table), hn::And(indices, hn::Set(Group(), 15)));
  } else {
    return hn::IfThenElse(hn::TestBit(indices, hn::Set(Group(), kEntries / 2)),
                          look_up<kEntries / 2>(table + kEntries / 2, indices), look_up<kEntries / 2>(table, indices));
  }
}
#endif

// Rounds to even, adds the zero point, and saturates. x86 packs within each 128 bits, and a permutation undoes that.
HWY_INLINE hn::Vec<Group> pack_bytes(const Vector (&values)[4], std::int16_t zero_point) {
#if HWY_ARCH_ARM_A64
  const auto pack_two = [&](int i) THIMBLE_LAMBDA {
    const int16x8_t both =
        vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(values[i].raw)), vcvtnq_s32_f32(values[i + 1].raw));
    return vqaddq_s16(both, vdupq_n_s16(zero_point));
  };
  return hn::Vec<Group>(vqmovun_high_s16(vqmovun_s16(pack_two(0)), pack_two(2)));
#else
  // A float too large for an integer would become the lowest one.
  const auto limited = [&](int i) THIMBLE_LAMBDA { return hn::Min(values[i], splat(INT16_MAX)).raw; };
#if HWY_TARGET == HWY_AVX3
  const auto pack_two = [&](int i) THIMBLE_LAMBDA {
    const __m512i both = _mm512_packs_epi32(_mm512_cvtps_epi32(limited(i)), _mm512_cvtps_epi32(limited(i + 1)));
    return _mm512_adds_epi16(both, _mm512_set1_epi16(zero_point));
  };
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return {_mm512_permutexvar_epi32(order, _mm512_packus_epi16(pack_two(0), pack_two(2)))};
#elif HWY_TARGET == HWY_AVX2
  const auto pack_two = [&](int i) THIMBLE_LAMBDA {
    const __m256i both = _mm256_packs_epi32(_mm256_cvtps_epi32(limited(i)), _mm256_cvtps_epi32(limited(i + 1)));
    return _mm256_adds_epi16(both, _mm256_set1_epi16(zero_point));
  };
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  return {_mm256_permutevar8x32_epi32(_mm256_packus_epi16(pack_two(0), pack_two(2)), order)};
#else
  const auto pack_two = [&](int i) THIMBLE_LAMBDA {
    const __m128i both = _mm_packs_epi32(_mm_cvtps_epi32(limited(i)), _mm_cvtps_epi32(limited(i + 1)));
    return _mm_adds_epi16(both, _mm_set1_epi16(zero_point));
  };
  return {_mm_packus_epi16(pack_two(0), pack_two(2))};
#endif
#endif
}

// `values` are in levels, without the zero point.
HWY_INLINE void store_bytes(const Vector (&values)[4], int zero_point, const Levels& levels, std::byte* to,
                            [[maybe_unused]] std::ptrdiff_t stride) {
  auto bytes = pack_bytes(values, static_cast<std::int16_t>(zero_point));
  bytes = hn::Min(hn::Max(bytes, hn::Set(Group(), levels.lowest)), hn::Set(Group(), levels.highest));
  if (levels.table != nullptr) bytes = look_up(levels.table, bytes);
#if HWY_TARGET == HWY_AVX3
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_castsi512_si128(bytes.raw));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to + stride), _mm512_extracti32x4_epi32(bytes.raw, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to + 2 * stride), _mm512_extracti32x4_epi32(bytes.raw, 2));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to + 3 * stride), _mm512_extracti32x4_epi32(bytes.raw, 3));
#elif HWY_TARGET == HWY_AVX2
  _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(to + stride), reinterpret_cast<__m128i*>(to), bytes.raw);
#else
  hn::StoreU(bytes, Group(), reinterpret_cast<std::uint8_t*>(to));
#endif
}
#else
HWY_INLINE void store_bytes(const Vector (&values)[kGroupVectors], int zero_point, const Levels& levels, std::byte* to,
                            std::ptrdiff_t /*stride*/) {
  static_assert(kGroupPixels == 1);
  float rounded[kPanel];
  for (int v = 0; v < kGroupVectors; ++v) {
    Whole().store(quantized_level(values[v], 1, static_cast<float>(levels.lowest - zero_point),
                                  static_cast<float>(levels.highest - zero_point)),
                  rounded + v * kLanes);
  }
  for (int c = 0; c < kPanel; ++c) {
    const int level = static_cast<int>(rounded[c]) + zero_point;
    to[c] = static_cast<std::byte>(levels.table != nullptr ? levels.table[level] : level);
  }
}
#endif
