#include "ops/banded/image_stage.h"

#include "base/arithmetic.h"

namespace thimble::ops {

ImageStage::ImageStage(conv::View output, const kernels::KernelSet& kernels)
    : kernels_(kernels), output_(std::move(output)) {
  batch = output_.batch;
  height = output_.height;
  writes = {output_.segments[0].first_row};
}

void ImageStage::append(Elementwise step) {
  const bool is_clamp = !step.binary && step.unary.function == kernels::Function::clamp;
  if (is_clamp && epilogue_.empty() && absorb({step.unary.a, step.unary.b})) return;
  read(step.operand);
  const double row_ns = conv::vector_ns(kernels_, 1.0 * output_.width * output_.channels, step.operations());
  for (Variant& variant : variants) variant.cost.per_row += row_ns;
  epilogue_.append(std::move(step));
}

void ImageStage::set_only_variant(const char* algorithm, double operations) {
  variants = {{algorithm, {conv::vector_ns(kernels_, 1.0 * output_.width * output_.channels, operations)}}};
}

void ImageStage::fill_pieces(conv::Rows rows, const Context& context, Fill fill) const {
  constexpr int kPieceFloats = 4096;
  const int piece_pixels = round_up(divide_up(kPieceFloats, output_.channels), 4);
  const int pieces = divide_up(output_.width, piece_pixels);
  const conv::Segment& target = output_.segments[0];
  const auto fill_range = [&](int begin, int end, std::byte* /*workspace*/) {
    for (int unit = begin; unit < end; ++unit) {
      const conv::Cursor start = conv::cursor_at(output_, rows.begin + unit / pieces, unit % pieces * piece_pixels);
      const int pixels = std::min(piece_pixels, output_.width - start.x);
      fill(start, pixels, {target.pixel(context.table, start), target.pixel_stride});
      finish(context.table, {start, pixels, 0, output_.channels});
    }
  };
  context.workers.share(rows.count() * pieces, variants[0].cost.per_row * rows.count(), fill_range);
}

void gather_pixels(const kernels::KernelSet& kernels, conv::RowTable table, const conv::View& view, conv::Cursor start,
                   int pixels, kernels::Target out) {
  for (const conv::Segment& segment : view.segments) {
    // Pixels that are this far apart in the view are neighbours in storage.
    const int period = 1 << segment.shift_x;
    for (int i = 0; i < std::min(period, pixels); ++i) {
      kernels.unary({}, {divide_up(pixels - i, period), segment.channels},
                    {segment.pixel(table, {start.image, start.y, start.x + i}), segment.pixel_stride},
                    {out.data + i * out.stride, period * out.stride});
    }
    out.data += segment.channels;
  }
}

}  // namespace thimble::ops
