// MEC (Cho and Brand, ICML 2017), as published. The matrix L has a row for each image and output column, which holds
// the strip of the input that the kernel passes over: padded_height x kernel_width x channels. Output row y is the
// product of the filters with the part of each strip that starts y * stride_y input rows in. Those parts overlap,
// which is what im2col copies again and again.
#pragma once

#include <cstddef>
#include <memory>

#include "convlib/method.h"
#include "convlib/multiplier.h"

namespace thimble::convlib {

enum class BatchForm {
  per_image,     // A product for each image and output row.
  across_batch,  // A taller product for each output row, and then a reordering by way of L's memory.
};

std::size_t mec_lowered_floats(const Geometry& geometry);

// Across the batch if that is faster and L has room for the output. Products that are at least `tall_rows` tall
// run at full speed already; bench/convolution measures both forms.
BatchForm choose_batch_form(const Geometry& geometry, int tall_rows);

std::unique_ptr<Plan> make_mec(const Geometry& geometry, std::unique_ptr<Multiplier> multiplier, BatchForm form);

}  // namespace thimble::convlib
