// Max and average pooling. A global pool is one whose window is the whole image.
#include "conv/sliding_window.h"
#include "ops/banded/stage_visitor.h"

namespace thimble::ops {
namespace {

class Pool final : public ImageStage {
 public:
  Pool(conv::Problem problem, Pooling pooling, const kernels::KernelSet& kernels)
      : ImageStage(problem.output, kernels),
        problem_(std::move(problem)),
        pooling_(pooling),
        window_(problem_, kernels, pooling.is_max ? kernels.window_max : kernels.window_sum) {
    read(problem_.input, problem_.y, problem_.filters.height);
    variants = {{"window", window_.cost(), window_.workspace_bytes()}};
  }

  void run(conv::Rows rows, const Context& context) const override {
    const auto finish_patch = [&](const conv::Patch& patch) {
      if (!pooling_.is_max) divide_by_counts(context.table, patch);
      finish(context.table, patch);
    };
    window_.run(rows, {context.table, nullptr, nullptr, finish_patch}, context.workers);
  }

  bool describe(StageVisitor& visitor) const override {
    visitor.pool(problem_, pooling_);
    return true;
  }

 private:
  int counted_taps(conv::Axis axis, int taps, int output, int extent, int pad_end) const {
    if (pooling_.counts_padding) extent += std::exchange(axis.pad, 0) + pad_end;
    return conv::taps_inside(axis, taps, output, extent).count();
  }

  void divide_by_counts(conv::RowTable table, const conv::Patch& patch) const {
    const conv::Segment& target = output().segments[0];
    const int rows =
        counted_taps(problem_.y, problem_.filters.height, patch.start.y, problem_.input.height, pooling_.pad_bottom);
    const auto columns = [&](int x) {
      return counted_taps(problem_.x, problem_.filters.width, x, problem_.input.width, pooling_.pad_right);
    };
    const int end = patch.start.x + patch.pixels;
    for (conv::Cursor at = patch.start; at.x < end;) {
      const int count = columns(at.x);
      int pixels = 1;
      while (at.x + pixels < end && columns(at.x + pixels) == count) ++pixels;
      float* sums = target.pixel(table, at) + patch.first_channel;
      const float share = 1.0F / static_cast<float>(std::max(rows * count, 1));
      kernels_.unary({kernels::Function::affine, share}, {pixels, patch.channels}, {sums, target.pixel_stride},
                     {sums, target.pixel_stride});
      at.x += pixels;
    }
  }

  const conv::Problem problem_;
  const Pooling pooling_;
  const conv::SlidingWindow window_;
};

}  // namespace

ImageStagePtr make_pool(conv::Problem problem, Pooling pooling, const kernels::KernelSet& kernels) {
  return std::make_unique<Pool>(std::move(problem), pooling, kernels);
}

}  // namespace thimble::ops
