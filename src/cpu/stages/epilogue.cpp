#include "cpu/stages/epilogue.h"

#include "base/overloaded.h"
#include "conv/pixels.h"

namespace thimble::cpu {
namespace {

// What a step takes for each value, in the terms of conv::vector_ns().
constexpr double kSimpleOperations = 3;  // A load, an instruction or two, and a store.
constexpr double kSecondImageOperations = 6;
constexpr double kTranscendentalOperations = 12;
constexpr double kComposedOperations = 30;  // Of a function that takes several kernels.
constexpr double kLookUpOperations = 60;
constexpr double kScalarOperations = 1000;

double operations_of(const program::Elementwise& step) {
  return std::visit(Overloaded{[](const program::Apply& apply) {
                                 return apply.function.function < kernels::Function::sigmoid
                                            ? kSimpleOperations
                                            : kTranscendentalOperations;
                               },
                               [](const program::ApplyGeneral& apply) {
                                 return apply.function.is_tuned() ? kComposedOperations : kScalarOperations;
                               },
                               [](const program::LookUp&) { return kLookUpOperations; },
                               [](const program::WithConstants&) { return kSimpleOperations; },
                               [](const program::WithImage&) { return kSecondImageOperations; }},
                    step);
}

// Applies the steps to one patch, in place.
class PatchFinisher {
 public:
  PatchFinisher(const kernels::KernelSet& kernels, conv::RowTable table, kernels::Target values,
                const conv::Patch& patch, const std::vector<float>* tables)
      : kernels_(kernels),
        table_(table),
        patch_(patch),
        block_{patch.pixels, patch.channels},
        values_(values),
        next_table_(tables) {}

  void operator()(const program::Apply& step) const {
    kernels_.unary(step.function, block_, {values_.data, values_.stride}, values_);
  }

  void operator()(const program::ApplyGeneral& step) const {
    const kernels::Block block =
        values_.stride == block_.channels ? kernels::Block{1, block_.pixels * block_.channels} : block_;
    for (int pixel = 0; pixel < block.pixels; ++pixel) {
      float* values = values_.data + pixel * values_.stride;
      step.function.apply(kernels_, values, values, block.channels);
    }
  }

  void operator()(const program::LookUp& step) {
    kernels::Unary function = step.levels;
    function.table = (next_table_++)->data();
    kernels_.unary(function, block_, {values_.data, values_.stride}, values_);
  }

  void operator()(const program::WithConstants& step) const {
    const bool is_scalar = step.constants.size() == 1;
    combine(step, block_, values_, {step.constants.data() + (is_scalar ? 0 : patch_.first_channel), 0, is_scalar});
  }

  void operator()(const program::WithImage& step) const {
    const int end_channel = patch_.first_channel + patch_.channels;
    if (step.image.channels == 1 && end_channel > 1) return combine_with(step, step.image.segments[0], block_, values_);
    conv::for_each_segment(step.image, patch_.first_channel, end_channel, [&](const conv::Segment& part, int first) {
      combine_with(step, part, {patch_.pixels, part.channels},
                   {values_.data + (first - patch_.first_channel), values_.stride});
    });
  }

 private:
  // `other` has the block's channels, or one.
  void combine_with(const program::WithImage& step, const conv::Segment& other, kernels::Block block,
                    kernels::Target values) const {
    const bool one_channel = other.channels < block.channels;
    if (other.element.is<float>()) {
      return combine(step, block, values,
                     {other.pixel<float>(table_, patch_.start), other.pixel_stride<float>(), one_channel});
    }
    // Narrow values are widened on the stack, some at a time.
    constexpr int kAtOnce = 1024;
    float widened[kAtOnce];
    for (int c = 0; c < block.channels; c += kAtOnce) {
      const int channels = std::min(kAtOnce, block.channels - c);
      const int stride = one_channel ? 1 : channels;
      for (int p = 0; p < block.pixels; p += kAtOnce / stride) {
        const int pixels = std::min(kAtOnce / stride, block.pixels - p);
        const conv::Cursor at{patch_.start.image, patch_.start.y, patch_.start.x + p};
        kernels_.narrow->widen({pixels, stride},
                               conv::narrow_pixels<const std::byte>(other, table_, at, one_channel ? 0 : c),
                               {widened, stride});
        combine(step, {pixels, channels}, {values.data + p * values.stride + c, values.stride},
                {widened, stride, one_channel});
      }
    }
  }

  void combine(const auto& step, kernels::Block block, kernels::Target values, kernels::Source other) const {
    const kernels::Source own{values.data, values.stride};
    kernels_.binary(step.operation, block, step.is_reversed ? other : own, step.is_reversed ? own : other, values);
  }

  const kernels::KernelSet& kernels_;
  const conv::RowTable table_;
  const conv::Patch& patch_;
  const kernels::Block block_;
  const kernels::Target values_;
  const std::vector<float>* next_table_;
};

}  // namespace

Epilogue::Epilogue(std::span<const program::Elementwise> steps, const conv::View& output,
                   const kernels::KernelSet& kernels, std::optional<kernels::Scaling> scaling)
    : passes_(steps), output_(output), kernels_(kernels), scaling_(scaling) {
  for (const program::Elementwise& step : steps) {
    if (const auto* with = std::get_if<program::WithConstants>(&step)) {
      THIMBLE_CHECK(with->constants.size() == 1 || std::ssize(with->constants) == output.channels);
    } else if (const auto* second = std::get_if<program::WithImage>(&step)) {
      THIMBLE_CHECK(!second->image.repeats_columns());
      THIMBLE_CHECK(second->image.channels == 1 || second->image.channels == output.channels);
    }
  }
  if (!output.holds<float>()) end_ = std::make_unique<NarrowEnd>(passes_, scaling_, output, kernels);
  for (const program::Elementwise& step : passes_) {
    if (const auto* look_up = std::get_if<program::LookUp>(&step))
      tables_.push_back(program::tabulate(*look_up, kernels));
  }
}

void Epilogue::add_cost(conv::Cost& cost) const {
  const auto add = [&](double operations) {
    cost.per_row += conv::vector_ns(kernels_, 1.0 * output_.width * output_.channels, operations);
  };
  for (const program::Elementwise& step : passes_) add(operations_of(step));
  if (scaling_) add(kSimpleOperations);
  if (end_) add(end_->operations());
}

kernels::Target Epilogue::values_of(conv::RowTable table, const conv::Patch& patch) const {
  if (end_) return patch.staged;
  const conv::Segment& target = output_.segments[0];
  return {target.pixel<float>(table, patch.start) + patch.first_channel, target.pixel_stride<float>()};
}

void Epilogue::apply(conv::RowTable table, const conv::Patch& patch) const {
  THIMBLE_DEBUG_CHECK(patch.staged.data != nullptr || (!end_ && !scaling_));
  const kernels::Target values = values_of(table, patch);
  if (scaling_) {
    kernels_.narrow->scale_sums(from_channel(*scaling_, patch.first_channel), {patch.pixels, patch.channels},
                                {patch.staged.data, patch.staged.stride}, values);
  }
  PatchFinisher finisher(kernels_, table, values, patch, tables_.data());
  for (const program::Elementwise& step : passes_) std::visit(finisher, step);
  if (end_) end_->store(table, patch, {values.data, values.stride});
}

}  // namespace thimble::cpu
