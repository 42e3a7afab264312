#include "ops/banded/epilogue.h"

#include <utility>

namespace thimble::ops {
namespace {

void combine(const kernels::KernelSet& kernels, const Elementwise& step, kernels::Block block, kernels::Target values,
             kernels::Source other) {
  const kernels::Source own{values.data, values.stride};
  kernels.binary(*step.binary, block, step.reversed ? other : own, step.reversed ? own : other, values);
}

void combine_with_operand(const kernels::KernelSet& kernels, const Elementwise& step, conv::RowTable table,
                          const conv::Patch& patch, kernels::Target values) {
  if (step.operand.channels == 1 && patch.first_channel + patch.channels > 1) {
    const conv::Segment& segment = step.operand.segments[0];
    return combine(kernels, step, {patch.pixels, patch.channels}, values,
                   {segment.pixel(table, patch.start), segment.pixel_stride, true});
  }
  conv::for_each_segment(step.operand, patch.first_channel, patch.first_channel + patch.channels,
                         [&](const conv::Segment& part, int first) {
                           combine(kernels, step, {patch.pixels, part.channels},
                                   {values.data + (first - patch.first_channel), values.stride},
                                   {part.pixel(table, patch.start), part.pixel_stride});
                         });
}

}  // namespace

void Elementwise::apply(const kernels::KernelSet& kernels, kernels::Block block, kernels::Target values,
                        int first_channel) const {
  if (binary) {
    const bool is_scalar = constants.size() == 1;
    return combine(kernels, *this, block, values, {constants.data() + (is_scalar ? 0 : first_channel), 0, is_scalar});
  }
  if (general) {
    if (values.stride == block.channels) block = {1, block.pixels * block.channels};
    for (int pixel = 0; pixel < block.pixels; ++pixel, values.data += values.stride) {
      general->apply(kernels, values.data, values.data, block.channels);
    }
    return;
  }
  kernels::Unary function = unary;
  function.table = table.data();
  kernels.unary(function, block, {values.data, values.stride}, values);
}

double Elementwise::operations() const {
  if (binary) return operand.segments.empty() ? 3 : 6;
  if (general) return general->is_tuned() ? 30 : 1000;
  if (unary.function == kernels::Function::look_up) return 60;
  return unary.function < kernels::Function::sigmoid ? 3 : 12;
}

void Epilogue::apply(const kernels::KernelSet& kernels, conv::RowTable table, const conv::Segment& output,
                     const conv::Patch& patch) const {
  const kernels::Target values{output.pixel(table, patch.start) + patch.first_channel, output.pixel_stride};
  for (const Elementwise& step : steps_) {
    if (step.operand.segments.empty()) {
      step.apply(kernels, {patch.pixels, patch.channels}, values, patch.first_channel);
    } else {
      combine_with_operand(kernels, step, table, patch, values);
    }
  }
}

}  // namespace thimble::ops
