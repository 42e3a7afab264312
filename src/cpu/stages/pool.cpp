// Max and average pooling. A global pool is one whose window is the whole image.
//
// The kernel takes the largest, or the sum, of the pixels under the window that exist, and never sees padding. An
// average then divides each sum by the taps that count. With a 3 x 3 window, a padding of 1 that does not count, and 5
// columns, the top row is divided by 4 6 6 6 4. Neighbours with the same count are divided in one call.
#include <utility>

#include "conv/sliding_window.h"
#include "cpu/stages/image_stage.h"

namespace thimble::cpu {
namespace {

class PoolStage final : public ImageStage {
 public:
  PoolStage(const program::Pool& pool, const kernels::KernelSet& kernels)
      : ImageStage(pool.output, pool.epilogue, kernels),
        pool_(pool),
        window_(pool, kernels, pool.is_max ? kernels.window_max : kernels.window_sum) {}

  std::vector<plan::Method> methods() const override {
    return {with_epilogue({.name = "window", .cost = window_.cost(), .workspace_bytes = window_.workspace_bytes()})};
  }

  void run(conv::Rows rows, const Context& context) const override {
    const auto finish_patch = [&](const conv::Patch& patch) {
      if (!pool_.is_max) divide_by_counts(context.table, patch);
      finish(context.table, patch);
    };
    window_.run(rows, {context.table, nullptr, nullptr, finish_patch}, context.workers);
  }

 private:
  // Along one axis. Padding that counts is treated as part of the image.
  int counted_taps(conv::Axis axis, int taps, int output, int extent, int pad_end) const {
    if (pool_.counts_padding) extent += std::exchange(axis.pad, 0) + pad_end;
    return conv::taps_inside(axis, taps, output, extent).count();
  }

  void divide_by_counts(conv::RowTable table, const conv::Patch& patch) const {
    const kernels::Target values = values_of(table, patch);
    const int rows = counted_taps(pool_.y, pool_.filters.height, patch.start.y, pool_.input.height, pool_.pad_bottom);
    const auto columns = [&](int x) {
      return counted_taps(pool_.x, pool_.filters.width, x, pool_.input.width, pool_.pad_right);
    };
    const int end = patch.start.x + patch.pixels;
    for (conv::Cursor at = patch.start; at.x < end;) {
      const int count = columns(at.x);
      int pixels = 1;
      while (at.x + pixels < end && columns(at.x + pixels) == count) ++pixels;
      float* sums = values.data + (at.x - patch.start.x) * values.stride;
      const float share = 1.0F / static_cast<float>(std::max(rows * count, 1));
      kernels_.unary({kernels::Function::affine, share}, {pixels, patch.channels}, {sums, values.stride},
                     {sums, values.stride});
      at.x += pixels;
    }
  }

  const program::Pool& pool_;
  const conv::SlidingWindow window_;
};

}  // namespace

StagePtr make_stage(const program::Pool& pool, const Environment& environment) {
  return std::make_unique<PoolStage>(pool, environment.kernels);
}

}  // namespace thimble::cpu
