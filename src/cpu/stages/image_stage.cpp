#include "cpu/stages/image_stage.h"

#include "base/arithmetic.h"

namespace thimble::cpu {
namespace {

// A piece is still in the first-level cache when its epilogue runs.
constexpr int kPieceFloats = 4096;
constexpr int kPiecePixelMultiple = 4;

}  // namespace

ImageStage::ImageStage(const conv::View& output, std::span<const program::Elementwise> epilogue,
                       const kernels::KernelSet& kernels)
    : output_(output), kernels_(kernels), epilogue_(epilogue, output, kernels) {
  THIMBLE_CHECK(output.is_packed() && output.holds<float>());
}

plan::Method ImageStage::with_epilogue(plan::Method method) const {
  epilogue_.add_cost(method.cost);
  return method;
}

plan::Method ImageStage::simple_method(const char* name, double operations) const {
  return with_epilogue({name, {conv::vector_ns(kernels_, 1.0 * output_.width * output_.channels, operations)}});
}

void ImageStage::fill_pieces(conv::Rows rows, const Context& context, Fill fill) const {
  const int piece_pixels = round_up(divide_up(kPieceFloats, output_.channels), kPiecePixelMultiple);
  const int pieces = divide_up(output_.width, piece_pixels);
  const conv::Segment& target = output_.segments[0];
  const auto fill_range = [&](int begin, int end, std::byte* /*workspace*/) {
    for (int unit = begin; unit < end; ++unit) {
      const conv::Cursor start = conv::cursor_at(output_, rows.begin + unit / pieces, unit % pieces * piece_pixels);
      const int pixels = std::min(piece_pixels, output_.width - start.x);
      fill(start, pixels, {target.pixel<float>(context.table, start), target.pixel_stride<float>()});
      finish(context.table, {start, pixels, 0, output_.channels});
    }
  };
  context.workers.share(rows.count() * pieces, context.expected_ns(rows), fill_range);
}

void gather_pixels(const kernels::KernelSet& kernels, conv::RowTable table, const conv::View& view, conv::Cursor start,
                   int pixels, kernels::Target out) {
  THIMBLE_DEBUG_CHECK(start.y < view.height && start.x + pixels <= view.width);
  for (const conv::Segment& segment : view.segments) {
    // Where columns repeat, every `period`th pixel of the view is the next stored one, so it takes that many copies.
    const int period = 1 << segment.shift_x;
    for (int i = 0; i < std::min(period, pixels); ++i) {
      kernels.unary({}, {divide_up(pixels - i, period), segment.channels},
                    {segment.pixel<float>(table, {start.image, start.y, start.x + i}), segment.pixel_stride<float>()},
                    {out.data + i * out.stride, period * out.stride});
    }
    out.data += segment.channels;
  }
}

}  // namespace thimble::cpu
