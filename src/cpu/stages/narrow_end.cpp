#include "cpu/stages/narrow_end.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "conv/pixels.h"
#include "program/grids.h"

namespace thimble::cpu {
namespace {

constexpr std::size_t kTableEntries = 256;

// For each value, in the terms of conv::vector_ns().
constexpr double kRoundingOperations = 10;
constexpr double kActivationOperations = 6;
constexpr double kTableOperations = 10;

}  // namespace

kernels::Scaling from_channel(kernels::Scaling scaling, int channel) {
  if (scaling.scales != nullptr) scaling.scales += channel;
  if (scaling.bias != nullptr) scaling.bias += channel;
  return scaling;
}

NarrowEnd::NarrowEnd(std::span<const program::Elementwise>& steps, std::optional<kernels::Scaling>& scaling,
                     const conv::View& output, const kernels::KernelSet& kernels)
    : target_(output.segments[0]), kernels_(kernels), rounding_(target_.element) {
  const auto take = [&](bool (NarrowEnd::*take_step)(const program::Elementwise&)) {
    if (steps.empty() || !(this->*take_step)(steps.back())) return false;
    steps = steps.first(steps.size() - 1);
    return true;
  };
  if (target_.element.is<std::uint8_t>()) take(&NarrowEnd::take_rounding);
  // A picture's three channels would fill a fifth of each vector. store_triples() does better.
  if (output.channels == 3) return;
  for (const auto step : {&NarrowEnd::take_residual, &NarrowEnd::take_factors, &NarrowEnd::take_activation}) {
    if (take(step)) only_rounds_ = false;
  }
  if (steps.empty() && scaling) {
    finish_.scaling = *std::exchange(scaling, std::nullopt);
    only_rounds_ = false;
  }
}

bool NarrowEnd::take_rounding(const program::Elementwise& step) {
  const auto* apply = std::get_if<program::Apply>(&step);
  const auto* look_up = std::get_if<program::LookUp>(&step);
  if (look_up == nullptr && (apply == nullptr || apply->function.function != kernels::Function::quantize)) return false;
  const kernels::Unary& levels = look_up != nullptr ? look_up->levels : apply->function;
  const std::optional<conv::Element> grid = program::grid_of(levels);
  if (!grid) return false;
  rounding_ = *grid;
  finish_.levels.highest = static_cast<std::uint8_t>(levels.b - levels.a);
  if (look_up == nullptr) {
    THIMBLE_CHECK(rounding_ == target_.element);
    return true;
  }
  table_.reserve(kTableEntries);
  for (const float value : program::tabulate(*look_up, kernels_)) {
    table_.push_back(static_cast<std::uint8_t>(std::lrint(value / target_.element.scale) + target_.element.zero_point));
  }
  table_.resize(kTableEntries);
  finish_.levels.table = table_.data();
  return true;
}

bool NarrowEnd::take_residual(const program::Elementwise& step) {
  const auto* with = std::get_if<program::WithImage>(&step);
  if (with == nullptr || with->operation != kernels::Binary::add || !with->image.is_strided()) return false;
  const conv::Segment& segment = with->image.segments[0];
  if (segment.channels != target_.channels || segment.element.type != target_.element.type) return false;
  residual_ = &segment;
  return true;
}

bool NarrowEnd::take_factors(const program::Elementwise& step) {
  const auto* with = std::get_if<program::WithConstants>(&step);
  if (with == nullptr || with->operation != kernels::Binary::multiply) return false;
  factors_.assign(target_.channels + kernels::kPanel, with->constants[0]);
  std::ranges::copy(with->constants, factors_.begin());
  return true;
}

bool NarrowEnd::take_activation(const program::Elementwise& step) {
  const auto* apply = std::get_if<program::Apply>(&step);
  if (apply == nullptr) return false;
  const kernels::Unary& function = apply->function;
  if (function.function == kernels::Function::silu) {
    finish_.activation = kernels::Activation::silu;
  } else if (function.function == kernels::Function::hard_swish) {
    finish_.activation = kernels::Activation::hard_swish;
  } else if (function.function == kernels::Function::clamp) {
    finish_.clamp = {function.a, function.b};
  } else if (function.function == kernels::Function::leaky_relu && function.a >= 0 && function.a <= 1) {
    finish_.slope = function.a;
  } else {
    return false;
  }
  return true;
}

double NarrowEnd::operations() const {
  return kRoundingOperations + (finish_.activation != kernels::Activation::linear ? kActivationOperations : 0) +
         (table_.empty() ? 0 : kTableOperations);
}

// With their padding the pixels lie end to end, and fill whole vectors.
void NarrowEnd::store_triples(const float* values, int pixels, kernels::NarrowTarget out) const {
  constexpr int kAtOnce = 256;
  alignas(conv::kCacheLineBytes) float padded[4 * kAtOnce];
  for (; pixels > 0; pixels -= kAtOnce, values += 3 * kAtOnce, out.data += kAtOnce * out.stride_bytes) {
    const int count = std::min(pixels, kAtOnce);
    kernels_.narrow->pad_triples(values, count, padded);
    kernels_.narrow->narrow({count, 4}, {padded, 4}, out, finish_.levels);
  }
}

void NarrowEnd::store(conv::RowTable table, const conv::Patch& patch, kernels::Source values) const {
  const kernels::Block block{patch.pixels, patch.channels};
  kernels::NarrowTarget out = conv::narrow_pixels<std::byte>(target_, table, patch.start, patch.first_channel);
  out.scale = rounding_.scale;
  out.zero_point = rounding_.zero_point;
  if (only_rounds_) {
    if (target_.channels == 3 && patch.channels == 3 && values.stride == 3)
      return store_triples(values.data, patch.pixels, out);
    return kernels_.narrow->narrow(block, values, out, finish_.levels);
  }
  kernels::Finish finish = finish_;
  finish.scaling = from_channel(finish.scaling, patch.first_channel);
  if (!factors_.empty()) finish.factors = factors_.data() + patch.first_channel;
  if (residual_ != nullptr) {
    finish.residual = conv::narrow_pixels<const std::byte>(*residual_, table, patch.start, patch.first_channel);
  }
  kernels_.narrow->finish(finish, block, values, out);
}

}  // namespace thimble::cpu
