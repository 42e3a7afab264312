// MEC, memory-efficient convolution (Cho and Brand, ICML 2017), as published.
//
// im2col copies the window of every output pixel into a row of a matrix. Windows that lie one above another share most
// of their inputs, so MEC copies a whole column of them once. Its matrix L has a row for each image and output column,
// which holds the strip of the input that the kernel passes over: padded_height x kernel_width x channels. The window
// of output row y is then a run within each strip, which starts y * stride_y input rows in. One matrix product makes
// each output row, from a view of L that is moved along and not copied.
//
// For a 3 x 3 kernel on 7 x 7 inputs of one channel, which gives 5 x 5 outputs:
//
//   strip x of L:   [row 0][row 1][row 2][row 3][row 4][row 5][row 6]    each is columns x to x + 2
//   output row 0:   |-------------------|
//   output row 1:          |-------------------|
//
// L holds 5 x 21 = 105 floats, where im2col holds 25 x 9 = 225.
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
