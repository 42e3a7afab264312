#include "conv/narrow_weights.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/arithmetic.h"
#include "base/check.h"

namespace thimble::conv {
namespace {

using kernels::kPanel;
using kernels::kStepBytes;
using kernels::kWordBytes;
using kernels::PanelNumbers;

// Inputs reach 255, so weights of one sign that add up to more than this can overflow 16 bits.
constexpr int kMostPairSum = INT16_MAX / UINT8_MAX;

// The weights of each sign, added apart: the worst input is 255 under those of one sign and 0 under the others.
struct PairSums {
  std::int16_t positive[kStepBytes / 2] = {};
  std::int16_t negative[kStepBytes / 2] = {};

  PairSums() = default;
  explicit PairSums(const std::int8_t* step) {
    for (std::ptrdiff_t i = 0; i < kStepBytes / 2; ++i) {
      positive[i] = static_cast<std::int16_t>(std::max<int>(step[2 * i], 0) + std::max<int>(step[2 * i + 1], 0));
      negative[i] = static_cast<std::int16_t>(positive[i] - step[2 * i] - step[2 * i + 1]);
    }
  }

  bool overflow_with(const PairSums& other) const {
    int most = 0;
    for (int i = 0; i < kStepBytes / 2; ++i) {
      most = std::max(most, std::max(positive[i] + other.positive[i], negative[i] + other.negative[i]));
    }
    return most > kMostPairSum;
  }
};

}  // namespace

NarrowPanels::NarrowPanels(const Filters& filters, Encoding encoding)
    : filters_(filters),
      encoding_(encoding),
      tap_steps_(divide_up(filters.inputs, step_inputs())),
      steps_(checked_multiply(checked_multiply(tap_steps_, filters.height), filters.width)),
      panels_(static_cast<std::size_t>(divide_up(filters.group_outputs(), kPanel)) * filters.groups),
      panel_bytes_(numbers_at()) {
  THIMBLE_CHECK(encoding != Encoding::float32);
  if (is_8_bit(encoding))
    panel_bytes_ +=
        sizeof(PanelNumbers) + round_up(static_cast<std::size_t>(steps_) + kernels::kHazardSlackBytes, kStepBytes);
  checked_multiply(panel_bytes_, panels_ + 1);
}

kernels::Storage NarrowPanels::storage() const {
  if (is_8_bit(encoding_)) return kernels::Storage::uint8;
  return encoding_ == Encoding::float16 ? kernels::Storage::float16 : kernels::Storage::bfloat16;
}

std::size_t NarrowPanels::panel_of(int output) const {
  const int each = filters_.group_outputs();
  return panel_bytes_ * (output / each * divide_up(each, kPanel) + output % each / kPanel);
}

std::size_t NarrowPanels::weight_at(int lane, int input, int tap) const {
  const std::size_t step = static_cast<std::size_t>(tap) * tap_steps_ + input / step_inputs();
  const int place = input % step_inputs();
  const int index = encoding_ == Encoding::float16 ? place * kPanel + lane : lane * step_inputs() + place;
  return step * kStepBytes + static_cast<std::size_t>(index) * weight_bytes(encoding_);
}

void NarrowPanels::write_filter(int output, const std::byte* weights, std::byte* block) const {
  const std::ptrdiff_t bytes = weight_bytes(encoding_);
  const std::ptrdiff_t tap_bytes = std::ptrdiff_t{tap_steps_} * kStepBytes;
  const int taps = filters_.taps();
  std::byte* first = block + panel_of(output) + weight_at(lane_of(output), 0, 0);
  const std::size_t next_place = weight_at(0, 1, 0);
  for (int input = 0; input < filters_.inputs; first += kStepBytes) {
    for (int place = 0; place < step_inputs() && input < filters_.inputs; ++place, ++input) {
      std::byte* to = first + place * next_place;
      for (int tap = 0; tap < taps; ++tap, to += tap_bytes, weights += bytes) {
        to[0] = weights[0];
        to[bytes - 1] = weights[bytes - 1];
      }
    }
  }
}

PanelNumbers& NarrowPanels::numbers_of(int output, std::byte* block) const {
  THIMBLE_CHECK(is_8_bit(encoding_));
  return *reinterpret_cast<PanelNumbers*>(block + panel_of(output) + numbers_at());
}

void NarrowPanels::complete_panel(std::byte* panel) const {
  const auto* step = reinterpret_cast<const std::int8_t*>(panel);
  auto* hazards = reinterpret_cast<std::uint8_t*>(panel + numbers_at() + sizeof(PanelNumbers));
  std::int32_t sums[kStepBytes] = {};
  PairSums before;
  for (int index = 0; index < steps_; ++index, step += kStepBytes) {
    std::int8_t least = 0;
    for (int i = 0; i < kStepBytes; ++i) {
      sums[i] += step[i];
      least = std::min(least, step[i]);
    }
    const PairSums pairs(step);
    hazards[index] =
        (pairs.overflow_with({}) ? kernels::kPairOverflows : 0) | (least == INT8_MIN ? kernels::kHasLowestWeight : 0);
    if (index > 0 && pairs.overflow_with(before)) hazards[index - 1] |= kernels::kTwoStepsOverflow;
    before = pairs;
  }
  const auto steps_with = [&](kernels::Hazard hazard) {
    return std::count_if(hazards, hazards + steps_, [&](std::uint8_t bits) { return (bits & hazard) != 0; });
  };
  hazards[steps_] = (steps_with(kernels::kPairOverflows) > 0 ? kernels::kPairOverflows : 0) |
                    (steps_with(kernels::kTwoStepsOverflow) > steps_ / 8 ? kernels::kTwoStepsOverflow : 0);
  auto& numbers = *reinterpret_cast<PanelNumbers*>(panel + numbers_at());
  for (int i = 0; i < kStepBytes; ++i) numbers.sums[i / kWordBytes] += sums[i];
}

void NarrowPanels::complete(std::byte* block) const {
  THIMBLE_CHECK(is_8_bit(encoding_));
  for (int tap = 0; encoding_ == Encoding::offset_int8 && tap < filters_.taps(); ++tap) {
    for (int input = 0; input < filters_.inputs; ++input) block[ones_panel() + weight_at(0, input, tap)] = std::byte{1};
  }
  for (std::size_t panel = 0; panel < bytes(); panel += panel_bytes_) complete_panel(block + panel);
}

void pick_filters(const Filters& filters, Encoding encoding, const std::byte* block, std::span<const int> outputs,
                  std::byte* part) {
  THIMBLE_CHECK(filters.groups == 1 && outputs.size() <= kPanel);
  Filters one_panel = filters;
  one_panel.outputs = kPanel;
  const bool has_ones = encoding == Encoding::offset_int8;
  const std::size_t panel_bytes = packed_bytes(one_panel, Layout::panels, encoding) / (has_ones ? 2 : 1);
  // Whatever the encoding, a panel is rows of kPanel values, an output's in the same place in each, and then hazards.
  const std::size_t value_bytes = encoding == Encoding::float16 ? 2 : kWordBytes;
  const std::size_t rows_bytes =
      is_8_bit(encoding) ? NarrowPanels(filters, encoding).numbers_at() + sizeof(PanelNumbers) : panel_bytes;
  std::memset(part, 0, panel_bytes);
  for (std::size_t lane = 0; lane < outputs.size(); ++lane) {
    const std::byte* panel = block + outputs[lane] / kPanel * panel_bytes;
    const std::byte* from = panel + outputs[lane] % kPanel * value_bytes;
    std::byte* to = part + lane * value_bytes;
    for (std::size_t at = 0; at < rows_bytes; at += kPanel * value_bytes) {
      value_bytes == 2 ? std::memcpy(to + at, from + at, 2) : std::memcpy(to + at, from + at, kWordBytes);
    }
    for (std::size_t at = rows_bytes; at < panel_bytes; ++at) part[at] |= panel[at];
  }
  if (has_ones) std::memcpy(part + panel_bytes, block + NarrowPanels(filters, encoding).ones_panel(), panel_bytes);
}

}  // namespace thimble::conv
