// The float32 inner loops of the operators. This is the one file here that is compiled for speed rather than size.
// Steps are in elements, and an output may be the same array as an input.
#pragma once

#include <cstdint>

#include "ops/operator_list.h"

namespace thimble::ops {

// Whether combine_row() implements the operator.
bool has_row_form(Op op);
// out[i] = a[i * a_step] op b[i * b_step], where each step is 0 or 1.
void combine_row(Op op, float* out, const float* a, std::int64_t a_step, const float* b, std::int64_t b_step,
                 std::int64_t count);

// out[i] += factor * in[i * step]
void add_scaled_row(float* out, const float* in, std::int64_t step, float factor, std::int64_t count);

// out[i * step] += in[i]
void add_row_spaced(float* out, std::int64_t step, const float* in, std::int64_t count);

// Points along a line: out[i * axes + axis] = first[axis] + i * step[axis], for 2 or 3 axes.
void ramp_row(float* out, int axes, const double* first, const double* step, std::int32_t count);

// Where places[i] is negative or in[start + i * step] exceeds most[i], that is the new most[i], and its index
// places[i].
void keep_greater_row(float* most, std::int32_t* places, const float* in, std::int32_t start, std::int32_t step,
                      std::int32_t count);

// out[i] = (in[i] - centre) * factor + offset
void rescale_row(float* out, const float* in, float centre, float factor, float offset, std::int64_t count);

// out[i] = (in[i] - zero_point) * scale
void dequantise_row(float* out, const std::uint8_t* in, int zero_point, float scale, std::int64_t count);
void dequantise_row(float* out, const std::int8_t* in, int zero_point, float scale, std::int64_t count);

// out[i] = clamp(round_to_even(in[i] / scale), least, most) * scale, where the limits are integers below 2^22.
void snap_row(float* out, const float* in, float scale, float least, float most, std::int64_t count);

// out[i] = clamp(round_to_even(in[i]), 0, 255), and 0 for NaN.
void narrow_row(std::uint8_t* out, const float* in, std::int64_t count);

void magnitude_row(float* out, const float* in, std::int64_t count);
void root_row(float* out, const float* in, std::int64_t count);
// `powers` holds exp(in[i]).
void mish_row(float* out, const float* in, const float* powers, std::int64_t count);
void elu_row(float* out, const float* in, const float* powers, float alpha, float gain, std::int64_t count);

// Each adds up in a fixed order, so the result does not depend on the CPU.
float sum_of_row(const float* in, std::int64_t count);
float sum_of_squares(const float* in, float centre, std::int64_t count);

// NaN is passed over.
float least_of_row(const float* in, std::int64_t count);
float most_of_row(const float* in, std::int64_t count);

}  // namespace thimble::ops
