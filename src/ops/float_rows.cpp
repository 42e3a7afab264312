#include "ops/float_rows.h"

#include <array>
#include <cmath>
#include <limits>

namespace thimble::ops {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kRounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.

template <class Function>
void combine(float* out, const float* a, std::int64_t a_step, const float* b, std::int64_t b_step, std::int64_t count,
             Function function) {
  if (a_step == 1 && b_step == 1) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = function(a[i], b[i]);
  } else if (a_step == 1) {
    const float y = *b;
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = function(a[i], y);
  } else {
    const float x = *a;
    for (std::int64_t i = 0; i < count; ++i) out[i] = function(x, b[i * b_step]);
  }
}

template <class T>
void dequantise(float* out, const T* in, int zero_point, float scale, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(in[i] - zero_point) * scale;
}

// Independent lanes let the compiler vectorise without reordering anything.
template <class Add, class Merge>
float fold_row(const float* in, std::int64_t count, float initial, Add add, Merge merge) {
  constexpr int kLanes = 16;
  float total = initial;
  std::int64_t done = 0;
  if (count >= kLanes) {
    std::array<float, kLanes> lanes{};
    lanes.fill(initial);
    for (; done + kLanes <= count; done += kLanes) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = add(lanes[lane], in[done + lane]);
    }
    for (int lane = 0; lane < kLanes / 4; ++lane) {
      total = merge(total, merge(merge(lanes[lane], lanes[lane + 4]), merge(lanes[lane + 8], lanes[lane + 12])));
    }
  }
  for (; done < count; ++done) total = add(total, in[done]);
  return total;
}

constexpr auto kPlus = [](float a, float b) { return a + b; };
constexpr auto kLesser = [](float a, float b) { return b < a ? b : a; };
constexpr auto kGreater = [](float a, float b) { return b > a ? b : a; };

// Long sums go in blocks, so that rounding errors do not grow with the length.
template <class Add>
float sum_in_blocks(const float* in, std::int64_t count, Add add) {
  constexpr std::int64_t kBlock = 4096;
  double total = 0;
  for (std::int64_t done = 0; done < count; done += kBlock) {
    total += fold_row(in + done, count - done < kBlock ? count - done : kBlock, 0, add, kPlus);
  }
  return static_cast<float>(total);
}

}  // namespace

bool has_row_form(Op op) {
  return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div || op == Op::Min || op == Op::Max ||
         op == Op::PRelu;
}

void combine_row(Op op, float* out, const float* a, std::int64_t a_step, const float* b, std::int64_t b_step,
                 std::int64_t count) {
  const auto apply = [&](auto function) { combine(out, a, a_step, b, b_step, count, function); };
  switch (op) {
    case Op::Add:
      return apply(kPlus);
    case Op::Sub:
      return apply([](float x, float y) { return x - y; });
    case Op::Mul:
      return apply([](float x, float y) { return x * y; });
    case Op::Div:
      return apply([](float x, float y) { return x / y; });
    case Op::Min:
      return apply([](float x, float y) { return std::isnan(y) ? y : kLesser(x, y); });
    case Op::Max:
      return apply([](float x, float y) { return std::isnan(y) ? y : kGreater(x, y); });
    default:
      return apply([](float x, float slope) { return x < 0 ? x * slope : x; });
  }
}

void add_scaled_row(float* out, const float* in, std::int64_t step, float factor, std::int64_t count) {
  if (step == 1) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] += factor * in[i];
  } else {
    for (std::int64_t i = 0; i < count; ++i) out[i] += factor * in[i * step];
  }
}

void add_row_spaced(float* out, std::int64_t step, const float* in, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) out[i * step] += in[i];
}

void ramp_row(float* out, int axes, const double* first, const double* step, std::int32_t count) {
  const auto at = [&](std::int32_t i, int axis) { return static_cast<float>(first[axis] + i * step[axis]); };
  if (axes == 2) {
#pragma omp simd
    for (std::int32_t i = 0; i < count; ++i) {
      out[std::int64_t{2} * i] = at(i, 0);
      out[std::int64_t{2} * i + 1] = at(i, 1);
    }
    return;
  }
  for (std::int32_t i = 0; i < count; ++i) {
    for (int axis = 0; axis < axes; ++axis) *out++ = at(i, axis);
  }
}

void keep_greater_row(float* most, std::int32_t* places, const float* in, std::int32_t start, std::int32_t step,
                      std::int32_t count) {
#pragma omp simd
  for (std::int32_t i = 0; i < count; ++i) {
    const std::int32_t place = start + i * step;
    const float value = in[place];
    const bool wins = (static_cast<int>(value > most[i]) | static_cast<int>(places[i] < 0)) != 0;
    most[i] = wins ? value : most[i];
    places[i] = wins ? place : places[i];
  }
}

void rescale_row(float* out, const float* in, float centre, float factor, float offset, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) out[i] = (in[i] - centre) * factor + offset;
}

void dequantise_row(float* out, const std::uint8_t* in, int zero_point, float scale, std::int64_t count) {
  dequantise(out, in, zero_point, scale, count);
}

void dequantise_row(float* out, const std::int8_t* in, int zero_point, float scale, std::int64_t count) {
  dequantise(out, in, zero_point, scale, count);
}

void snap_row(float* out, const float* in, float scale, float least, float most, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    const float level = kLesser(kGreater(in[i] / scale, least), most);
    out[i] = (level + kRounder - kRounder) * scale;
  }
}

void narrow_row(std::uint8_t* out, const float* in, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<std::uint8_t>(kLesser(kGreater(0, in[i]), 255) + kRounder - kRounder);
  }
}

void magnitude_row(float* out, const float* in, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) out[i] = std::abs(in[i]);
}

void root_row(float* out, const float* in, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) out[i] = std::sqrt(in[i]);
}

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). It has reached 1 long before n could overflow.
void mish_row(float* out, const float* in, const float* powers, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    const float e = kLesser(powers[i], 1e9F);
    const float n = e * (e + 2);
    out[i] = in[i] * (n / (n + 2));
  }
}

void elu_row(float* out, const float* in, const float* powers, float alpha, float gain, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    const float below = alpha * (powers[i] - 1);
    out[i] = gain * (in[i] < 0 ? below : in[i]);
  }
}

float sum_of_row(const float* in, std::int64_t count) { return sum_in_blocks(in, count, kPlus); }

float sum_of_squares(const float* in, float centre, std::int64_t count) {
  return sum_in_blocks(in, count, [centre](float sum, float x) { return sum + (x - centre) * (x - centre); });
}

float least_of_row(const float* in, std::int64_t count) { return fold_row(in, count, kInfinity, kLesser, kLesser); }

float most_of_row(const float* in, std::int64_t count) { return fold_row(in, count, -kInfinity, kGreater, kGreater); }

}  // namespace thimble::ops
