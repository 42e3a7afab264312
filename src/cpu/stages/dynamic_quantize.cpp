// DynamicFakeQuantize, which rounds a tensor to 256 levels that span its own values and 0. The first stage widens that
// range as rows appear. The second cannot start until the range is final, so every row of the input is held till then.
//
// For example, values from -1 to 4.1 give a scale of 5.1 / 255 = 0.02 and a zero point of 50, and 0.333 becomes 0.34.
#include <cmath>

#include "cpu/stages/image_stage.h"

namespace thimble::cpu {
namespace {

constexpr float kTopLevel = 255;
// For each value, in the terms of conv::vector_ns().
constexpr double kRangeOperations = 4;
constexpr double kQuantizeOperations = 18;

class FindRangeStage final : public Stage {
 public:
  FindRangeStage(const program::FindRange& find, const kernels::KernelSet& kernels) : find_(find), kernels_(kernels) {
    THIMBLE_CHECK(find.input.holds<float>() && !find.input.repeats_columns());
  }

  std::vector<plan::Method> methods() const override {
    const double row_ns = conv::vector_ns(kernels_, 1.0 * find_.input.width * find_.input.channels, kRangeOperations);
    return {{.name = "range", .cost = {row_ns}, .uses_threads = false}};
  }

  void run(conv::Rows rows, const Context& context) const override {
    const conv::View& input = find_.input;
    auto* range = context.whole<float>(find_.range_row);
    if (rows.begin == 0) range[0] = range[1] = 0;
    for (int row = rows.begin; row < rows.end; ++row) {
      for (const conv::Segment& segment : input.segments) {
        const float* values = segment.pixel<float>(context.table, conv::cursor_at(input, row));
        kernels_.widen_range({input.width, segment.channels}, {values, segment.pixel_stride<float>()}, &range[0],
                             &range[1]);
      }
    }
  }

 private:
  const program::FindRange& find_;
  const kernels::KernelSet& kernels_;
};

class QuantizeToRangeStage final : public ImageStage {
 public:
  QuantizeToRangeStage(const program::QuantizeToRange& quantize, const kernels::KernelSet& kernels)
      : ImageStage(quantize.output, quantize.epilogue, kernels), quantize_(quantize) {
    THIMBLE_CHECK(quantize.input.holds<float>() && quantize.input.channels == output_.channels);
  }

  std::vector<plan::Method> methods() const override { return {simple_method("elementwise", kQuantizeOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    const auto* range = context.whole<const float>(quantize_.range_row);
    const float step = (range[1] - range[0]) / kTopLevel;  // A run flushes one that is subnormal to 0.
    const float scale = step > 0 ? step : 1;
    const float zero_point = std::nearbyint(std::clamp(-range[0] / scale, 0.0F, kTopLevel));
    const kernels::Unary round{kernels::Function::quantize, -zero_point, kTopLevel - zero_point, scale};
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      gather_pixels(kernels_, context.table, quantize_.input, start, pixels, out);
      kernels_.unary(round, {pixels, output_.channels}, {out.data, out.stride}, out);
    });
  }

 private:
  const program::QuantizeToRange& quantize_;
};

}  // namespace

StagePtr make_stage(const program::FindRange& find, const Environment& environment) {
  return std::make_unique<FindRangeStage>(find, environment.kernels);
}

StagePtr make_stage(const program::QuantizeToRange& quantize, const Environment& environment) {
  return std::make_unique<QuantizeToRangeStage>(quantize, environment.kernels);
}

}  // namespace thimble::cpu
