#include "program/grids.h"

#include <algorithm>
#include <cmath>

#include "base/overloaded.h"

namespace thimble::program {
namespace {

using Grid = std::optional<conv::Element>;

constexpr float kTopLevel = 255;

bool is_on(const conv::Element& grid, float value) {
  const float level = std::nearbyint(value / grid.scale);
  const auto zero_point = static_cast<float>(grid.zero_point);
  return level * grid.scale == value && level >= -zero_point && level <= kTopLevel - zero_point;
}

// A table's values are on the grid of its last rounding, if nothing after that moves them off it.
Grid grid_of_table(const LookUp& look_up, const kernels::KernelSet& kernels) {
  Grid grid = grid_of(look_up.levels);
  for (const LookUp::Step& step : look_up.formula) {
    if (!step.binary && step.unary.function == kernels::Function::quantize) grid = grid_of(step.unary);
  }
  const auto is_on_grid = [&](float value) { return is_on(*grid, value); };
  return grid && std::ranges::all_of(tabulate(look_up, kernels), is_on_grid) ? grid : std::nullopt;
}

Grid grid_after(const Elementwise& step, Grid before, const kernels::KernelSet& kernels) {
  if (const auto* look_up = std::get_if<LookUp>(&step)) return grid_of_table(*look_up, kernels);
  const auto* apply = std::get_if<Apply>(&step);
  if (apply == nullptr) return std::nullopt;
  const kernels::Unary& function = apply->function;
  if (function.function == kernels::Function::quantize) return grid_of(function);
  const bool is_relu =
      function.function == kernels::Function::clamp && function.a == 0 && std::isinf(function.b) && function.b > 0;
  return is_relu ? before : std::nullopt;
}

// The largest of no values is the lowest float, which is on no grid.
bool always_sees_image(const Pool& pool) {
  return pool.y.dilation == 1 && pool.x.dilation == 1 && pool.y.pad < pool.filters.height &&
         pool.x.pad < pool.filters.width && (pool.output.height - 1) * pool.y.stride - pool.y.pad < pool.input.height &&
         (pool.output.width - 1) * pool.x.stride - pool.x.pad < pool.input.width;
}

}  // namespace

Grid grid_of(const kernels::Unary& levels) {
  if (levels.b - levels.a > kTopLevel || levels.a > 0 || levels.b < 0 || !std::isnormal(1 / levels.scale) ||
      levels.scale < 0)
    return std::nullopt;
  return conv::Element{DataType::uint8, static_cast<std::int16_t>(-levels.a), levels.scale};
}

Grids::Grids(const Program& program, const kernels::KernelSet& kernels)
    : buffers_(program.buffers), grids_(program.buffers.size()) {
  for (const Stage& stage : program.stages) {
    if (const auto* to = std::get_if<ToWhole>(&stage.operation); to != nullptr && to->type == DataType::float32) {
      grids_[buffers_.index_of(to->output_row)] = of(to->input);
    }
    const conv::View* output = stage.output();
    if (output == nullptr) continue;
    Grid grid = before_epilogue(stage.operation);
    for (const Elementwise& step : *stage.epilogue()) {
      grid = grid_after(step, grid, kernels);
      any_ = any_ || grid || std::holds_alternative<LookUp>(step);
    }
    grids_[buffers_.index_of(output->segments[0].first_row)] = grid;
  }
}

Grid Grids::of(const conv::View& view) const {
  const auto grid_of_segment = [&](const conv::Segment& segment) {
    return grids_[buffers_.index_of(segment.first_row)];
  };
  const Grid first = grid_of_segment(view.segments[0]);
  const auto agrees = [&](const conv::Segment& segment) { return grid_of_segment(segment) == first; };
  return std::ranges::all_of(view.segments, agrees) ? first : std::nullopt;
}

Grid Grids::before_epilogue(const Operation& operation) const {
  return std::visit(
      Overloaded{[&](const Copy& copy) { return of(copy.input); },
                 [&](const DepthToSpace& spread) { return of(spread.input); },
                 [&](const PickChannels& pick) { return of(pick.input); },
                 [&](const Pool& pool) { return pool.is_max && always_sees_image(pool) ? of(pool.input) : Grid(); },
                 [&](const Resample& resample) { return resample.blends ? Grid() : of(resample.input); },
                 [&](const Pad& pad) {
                   const Grid grid = of(pad.input);
                   return grid && (pad.border != Border::constant || is_on(*grid, pad.value)) ? grid : Grid();
                 },
                 [&](const FromWhole& from) { return grids_[buffers_.index_of(from.input_row)]; },
                 [](const auto&) { return Grid(); }},
      operation);
}

}  // namespace thimble::program
