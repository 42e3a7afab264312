// One kernel applied to each of an image's few channels, as in a blur. The convolution kernels fill their vectors with
// channels, so here they would be nearly empty; this stage goes along the row instead.
#include "conv/sliding_window.h"
#include "ops/banded/image_stage.h"
#include "ops/float_rows.h"

namespace thimble::ops {
namespace {

class RowFilter final : public ImageStage {
 public:
  RowFilter(conv::Problem problem, std::vector<float> taps, const kernels::KernelSet& kernels)
      : ImageStage(problem.output, kernels), problem_(std::move(problem)), taps_(std::move(taps)) {
    read(problem_.input, problem_.y, problem_.filters.height);
    multiply_adds = 1.0 * rows() * output().width * output().channels * problem_.filters.taps();
    set_only_variant("row filter", 2.0 * kernels.lanes * problem_.filters.taps());
  }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      std::fill_n(out.data, pixels * out.stride, 0.0F);
      const conv::Axis down = problem_.y;
      const conv::Rows inside = conv::taps_inside(down, problem_.filters.height, start.y, problem_.input.height);
      for (int tap = inside.begin; tap < inside.end; ++tap) {
        const int y = start.y * down.stride - down.pad + tap * down.dilation;
        add_row(problem_.input.segments[0].row(context.table, start.image, y), tap, start.x, pixels, out);
      }
    });
  }

 private:
  void add_row(const float* row, int tap_row, int x, int pixels, kernels::Target out) const {
    for (int tap = 0; tap < problem_.filters.width; ++tap) {
      const int first = x - problem_.x.pad + tap * problem_.x.dilation;
      const int begin = std::max(-first, 0);
      const int end = std::min(pixels, problem_.input.width - first);
      if (begin >= end) continue;
      add_scaled_row(out.data + begin * out.stride, row + (first + begin) * out.stride, 1,
                     taps_[tap_row * problem_.filters.width + tap], (end - begin) * out.stride);
    }
  }

  const conv::Problem problem_;
  const std::vector<float> taps_;
};

}  // namespace

ImageStagePtr make_row_filter(conv::Problem problem, std::vector<float> taps, const kernels::KernelSet& kernels) {
  return std::make_unique<RowFilter>(std::move(problem), std::move(taps), kernels);
}

}  // namespace thimble::ops
