#include "cpu/stages/image_stage.h"

#include "base/arithmetic.h"
#include "conv/pixels.h"

namespace thimble::cpu {
namespace {

// A piece is still in the first-level cache when its epilogue runs.
constexpr int kPieceFloats = 4096;
constexpr int kPiecePixelMultiple = 4;

}  // namespace

ImageStage::ImageStage(const conv::View& output, std::span<const program::Elementwise> epilogue,
                       const kernels::KernelSet& kernels, std::optional<kernels::Scaling> scaling)
    : output_(output), kernels_(kernels), epilogue_(epilogue, output, kernels, scaling) {
  THIMBLE_CHECK(output.is_packed());
}

plan::Method ImageStage::with_epilogue(plan::Method method) const {
  epilogue_.add_cost(method.cost);
  return method;
}

plan::Method ImageStage::simple_method(const char* name, double operations) const {
  plan::Method method{name, {conv::vector_ns(kernels_, 1.0 * output_.width * output_.channels, operations)}};
  method.workspace_bytes = staging_bytes();
  return with_epilogue(std::move(method));
}

int ImageStage::piece_pixels() const {
  return round_up(divide_up(kPieceFloats, output_.channels), kPiecePixelMultiple);
}

std::size_t ImageStage::staging_bytes() const {
  return output_.holds<float>() ? 0
                                : round_up(sizeof(float) * piece_pixels() * output_.channels, conv::kCacheLineBytes);
}

void ImageStage::fill_piece(conv::Cursor start, conv::RowTable table, std::byte* workspace, Fill fill) const {
  const conv::Patch patch{start,
                          std::min(piece_pixels(), output_.width - start.x),
                          0,
                          output_.channels,
                          {reinterpret_cast<float*>(workspace), output_.channels}};
  fill(start, patch.pixels, values_of(table, patch));
  finish(table, patch);
}

void ImageStage::fill_pieces(conv::Rows rows, const Context& context, Fill fill) const {
  fill_pieces_with_room(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out, std::byte*) {
    fill(start, pixels, out);
  });
}

void ImageStage::fill_pieces_with_room(conv::Rows rows, const Context& context, FillWithRoom fill) const {
  const int pixels = piece_pixels();
  const int pieces = divide_up(output_.width, pixels);
  const auto fill_range = [&](int begin, int end, std::byte* workspace) {
    std::byte* room = workspace + staging_bytes();
    const auto fill_one = [&](conv::Cursor start, int count, kernels::Target out) { fill(start, count, out, room); };
    for (int unit = begin; unit < end; ++unit) {
      fill_piece(conv::cursor_at(output_, rows.begin + unit / pieces, unit % pieces * pixels), context.table, workspace,
                 fill_one);
    }
  };
  context.workers.share(rows.count() * pieces, context.expected_ns(rows), fill_range);
}

void ImageStage::fill_row(int row, const Context& context, Fill fill) const {
  for (conv::Cursor at = conv::cursor_at(output_, row); at.x < output_.width; at.x += piece_pixels()) {
    fill_piece(at, context.table, context.workers.workspace, fill);
  }
}

void gather_pixels(const kernels::KernelSet& kernels, conv::RowTable table, const conv::View& view, conv::Cursor start,
                   int pixels, kernels::Target out) {
  THIMBLE_DEBUG_CHECK(start.y < view.height && start.x + pixels <= view.width);
  for (const conv::Segment& segment : view.segments) {
    // Where columns repeat, every `period`th pixel of the view is the next stored one, so it takes that many copies.
    const int period = 1 << segment.shift_x;
    for (int i = 0; i < std::min(period, pixels); ++i) {
      conv::copy_as_floats(kernels, segment, table, {start.image, start.y, start.x + i}, divide_up(pixels - i, period),
                           {out.data + i * out.stride, period * out.stride});
    }
    out.data += segment.channels;
  }
}

}  // namespace thimble::cpu
