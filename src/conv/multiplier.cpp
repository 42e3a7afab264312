#include "conv/multiplier.h"

#include "conv/cost.h"
#include "conv/panels.h"

namespace thimble::conv {
namespace {

using kernels::kPanel;

constexpr double kWideningOperations = 5;  // For each weight, in the terms of vector_ns().

}  // namespace

Multiplier::Multiplier(const Filters& filters, Encoding encoding, Element input, const kernels::KernelSet& kernels)
    : filters_(filters), input_zero_point_(input.zero_point), kernels_(kernels) {
  if (encoding != Encoding::float32) narrow_.emplace(filters, encoding);
  if (input.is<float>()) return;
  if (input.is<std::uint8_t>()) {
    THIMBLE_CHECK(is_8_bit(encoding) && filters.floats_each() <= kMostIntegerWeights);
    dot_ = kernels.byte_dot;
  } else {
    THIMBLE_CHECK(input == kHalfElement && encoding == kHalfEncoding && kernels.half_dot != nullptr);
    dot_ = kernels.half_dot;
  }
}

std::size_t Multiplier::panel_bytes() const {
  return dot_ != nullptr ? narrow_->panel_bytes() : filters_.floats_each() * kPanel * sizeof(float);
}

std::size_t Multiplier::block_bytes() const {
  return narrow_ ? narrow_->bytes() : packed_bytes(filters_, Layout::panels, Encoding::float32);
}

std::size_t Multiplier::widened_floats(int channels) const {
  return widens() ? filters_.floats_each() * round_up(channels, kPanel) : 0;
}

// The inputs' own sums go into a panel after the last.
int Multiplier::sums_stride(int channels) const {
  const bool has_zero_points = dot_ != nullptr && narrow_->encoding() == Encoding::offset_int8;
  return round_up(channels, kPanel) + (has_zero_points ? kPanel : 0);
}

double Multiplier::pixel_ns(int channels) const {
  const double lanes = sums_stride(channels);
  if (dot_ == nullptr) return multiply_ns(kernels_, lanes * static_cast<double>(filters_.floats_each()));
  return lanes / kPanel * narrow_->steps() * dot_->instructions_per_step * kNsPerVectorMultiplyAdd;
}

double Multiplier::readying_ns() const {
  const double widened = 1.0 * filters_.groups * static_cast<double>(widened_floats(filters_.group_outputs()));
  return fetch_ns(static_cast<double>(block_bytes())) + vector_ns(kernels_, widened, kWideningOperations);
}

void Multiplier::convolve(std::span<const kernels::Tile> tiles, const void* weights, Channels channels,
                          const float* bias, const kernels::Clamp* clamp, int output_offset, Widened& widened) const {
  THIMBLE_DEBUG_CHECK(dot_ == nullptr);
  const int first = channels.group * filters_.group_outputs() + channels.begin;
  kernels::Panels panels{.weights = widened.panels,
                         .stride = static_cast<std::ptrdiff_t>(filters_.floats_each() * kPanel),
                         .bias = bias,
                         .channels = filters_.group_outputs() - channels.begin,
                         .output_offset = output_offset,
                         .clamp = clamp,
                         .prefetches = channels.is_new && !narrow_};
  if (!narrow_) {
    panels.weights = static_cast<const float*>(weights) + packed_index(filters_, Layout::panels, first, 0, 0);
  } else if (const std::byte* source = static_cast<const std::byte*>(weights) + narrow_->panel_of(first);
             source != widened.source) {
    widened.source = source;
    for (int panel = 0; panel * kPanel < channels.count(); ++panel) {
      kernels_.narrow->widen_panel(narrow_->storage(), source + panel * narrow_->panel_bytes(), filters_.taps(),
                                   filters_.inputs, widened.panels + panel * panels.stride);
    }
  }
  convolve_channels(kernels_, tiles.data(), static_cast<int>(tiles.size()), panels, 0, channels.count());
}

void Multiplier::sum(std::span<const kernels::Tile> tiles, int pixels, const void* weights, Channels channels,
                     bool are_new, kernels::Target sums) const {
  THIMBLE_DEBUG_CHECK(dot_ != nullptr && channels.begin % kPanel == 0 && sums.stride >= sums_stride(channels.count()));
  const auto* block = static_cast<const std::byte*>(weights);
  const auto stride = static_cast<std::ptrdiff_t>(narrow_->panel_bytes());
  const auto multiply = [&](const std::byte* panels, int count, float* out) {
    dot_->multiply(tiles.data(), static_cast<int>(tiles.size()),
                   {panels, stride, narrow_->steps(), count, input_zero_point_}, {out, sums.stride});
  };
  const std::byte* first = block + narrow_->panel_of(channels.group * filters_.group_outputs() + channels.begin);
  const int panels = divide_up(channels.count(), kPanel);
  for (std::ptrdiff_t panel = 0; panel < panels; panel += dot_->tile_panels) {
    multiply(first + panel * stride, std::min<int>(dot_->tile_panels, panels - static_cast<int>(panel)),
             sums.data + panel * kPanel);
  }
  if (narrow_->encoding() != Encoding::offset_int8) return;

  float* totals = sums.data + sums.stride - kPanel;
  if (are_new) multiply(block + narrow_->ones_panel(), 1, totals);
  for (std::ptrdiff_t panel = 0; panel < panels; ++panel) {
    const auto* numbers =
        reinterpret_cast<const kernels::PanelNumbers*>(first + panel * stride + narrow_->numbers_at());
    kernels_.narrow->subtract_zero_points(pixels, numbers->zero_points, totals,
                                          {sums.data + panel * kPanel, sums.stride});
  }
}

}  // namespace thimble::conv
