// DynamicFakeQuantize. Its levels span the whole input, so every row of that is held until the last one is made.
#include <cmath>

#include "ops/banded/image_stage.h"

namespace thimble::ops {
namespace {

class RangeFinder final : public Stage {
 public:
  RangeFinder(conv::View input, int range_index, const kernels::KernelSet& kernels)
      : input_(std::move(input)), kernels_(kernels) {
    batch = input_.batch;
    height = input_.height;
    read(input_);
    writes = {range_index};
    const double row_ns = conv::vector_ns(kernels, 1.0 * input_.width * input_.channels, 4);
    variants = {{.algorithm = "range", .cost = {row_ns}, .uses_threads = false}};
  }

  void run(conv::Rows rows, const Context& context) const override {
    float* range = context.table[writes[0]];
    if (rows.begin == 0) range[0] = range[1] = 0;
    for (int row = rows.begin; row < rows.end; ++row) {
      for (const conv::Segment& segment : input_.segments) {
        kernels_.widen_range({input_.width, segment.channels},
                             {segment.pixel(context.table, conv::cursor_at(input_, row)), segment.pixel_stride},
                             &range[0], &range[1]);
      }
    }
  }

 private:
  const conv::View input_;
  const kernels::KernelSet& kernels_;
};

class RangeQuantizer final : public ImageStage {
 public:
  RangeQuantizer(conv::View input, int range_index, conv::View output, const kernels::KernelSet& kernels)
      : ImageStage(std::move(output), kernels), input_(std::move(input)), range_index_(range_index) {
    read(input_);
    reads.push_back(Read::all_of(range_index));
    set_only_variant("elementwise", 18);
  }

  void run(conv::Rows rows, const Context& context) const override {
    const float* range = context.table[range_index_];
    const float scale = range[1] > range[0] ? (range[1] - range[0]) / 255 : 1;
    const float zero_point = std::nearbyint(std::clamp(-range[0] / scale, 0.0F, 255.0F));
    const kernels::Unary quantize{kernels::Function::quantize, -zero_point, 255 - zero_point, scale};
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      gather_pixels(kernels_, context.table, input_, start, pixels, out);
      kernels_.unary(quantize, {pixels, input_.channels}, {out.data, out.stride}, out);
    });
  }

 private:
  const conv::View input_;
  const int range_index_;
};

}  // namespace

std::unique_ptr<Stage> make_range_finder(conv::View input, int range_index, const kernels::KernelSet& kernels) {
  return std::make_unique<RangeFinder>(std::move(input), range_index, kernels);
}

ImageStagePtr make_range_quantizer(conv::View input, int range_index, conv::View output,
                                   const kernels::KernelSet& kernels) {
  return std::make_unique<RangeQuantizer>(std::move(input), range_index, std::move(output), kernels);
}

}  // namespace thimble::ops
