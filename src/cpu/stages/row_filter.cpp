// The same taps applied to each of an image's few channels, as in a blur. The convolution kernels fill their vectors
// with channels, so here they would be nearly empty. This stage goes along the row instead: for each tap it adds the
// whole input row, shifted and scaled, to the output row. With 3 channels, the tap left of the centre is
//
//   out[i] += tap * in[i - 3]    for every i whose source lies inside the row.
#include "conv/sliding_window.h"
#include "cpu/stages/image_stage.h"
#include "ops/float_rows.h"

namespace thimble::cpu {
namespace {

// For each value, and not for each vector: the loop is the compiler's, whatever the kernel set.
constexpr double kOperationsPerTap = 2;

class RowFilterStage final : public ImageStage {
 public:
  RowFilterStage(const program::RowFilter& filter, const kernels::KernelSet& kernels)
      : ImageStage(filter.output, filter.epilogue, kernels), filter_(filter) {
    THIMBLE_CHECK(filter.input.is_packed() && filter.input.holds<float>() && filter.x.stride == 1);
    THIMBLE_CHECK(filter.input.channels == output_.channels && std::ssize(filter.taps) == filter.filters.taps());
  }

  std::vector<plan::Method> methods() const override {
    plan::Method method = simple_method("row filter", kOperationsPerTap * kernels_.lanes * filter_.filters.taps());
    method.multiply_adds = 1.0 * output_.rows() * output_.width * output_.channels * filter_.filters.taps();
    return {method};
  }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      std::fill_n(out.data, pixels * out.stride, 0.0F);
      const conv::Axis down = filter_.y;
      const conv::Rows inside = conv::taps_inside(down, filter_.filters.height, start.y, filter_.input.height);
      for (int tap = inside.begin; tap < inside.end; ++tap) {
        const int y = start.y * down.stride - down.pad + tap * down.dilation;
        add_row(filter_.input.segments[0].row<float>(context.table, start.image, y), tap, start.x, pixels, out);
      }
    });
  }

 private:
  void add_row(const float* row, int tap_row, int x, int pixels, kernels::Target out) const {
    for (int tap = 0; tap < filter_.filters.width; ++tap) {
      const int first = x - filter_.x.pad + tap * filter_.x.dilation;
      const int begin = std::max(-first, 0);
      const int end = std::min(pixels, filter_.input.width - first);
      if (begin >= end) continue;
      ops::add_scaled_row(out.data + begin * out.stride, row + (first + begin) * out.stride, 1,
                          filter_.taps[tap_row * filter_.filters.width + tap], (end - begin) * out.stride);
    }
  }

  const program::RowFilter& filter_;
};

}  // namespace

StagePtr make_stage(const program::RowFilter& filter, const Environment& environment) {
  return std::make_unique<RowFilterStage>(filter, environment.kernels);
}

}  // namespace thimble::cpu
