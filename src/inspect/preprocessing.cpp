#include "inspect/preprocessing.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"

namespace thimble::inspect {
namespace {

using vision::Fit;

// In the order of kPresetNames.
constexpr Preprocessing kPresets[] = {
    {},
    {Fit::top_left, true, {0, 0, 0}, {1, 1, 1}},
    {Fit::crop, false, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}},
    {Fit::stretch, true, {104, 117, 123}, {1, 1, 1}},
    {Fit::crop, false, {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}},
};
static_assert(std::size(kPresets) == kPresetNames.size());

std::size_t index_among(std::span<const std::string_view> names, std::string_view name, std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  std::string all;
  for (const std::string_view each : names) all += format("{}{}", all.empty() ? "" : ", ", each);
  fail("there is no {} named \"{}\"; write one of {}", what, name, all);
}

// Model cards give these either for samples of 0 to 255 or for samples of 0 to 1, and people copy them as they stand.
void set_normalisation(Preprocessing& result, ChannelValues mean, ChannelValues deviation) {
  const bool are_small = std::ranges::max(mean) <= 1 && std::ranges::max(deviation) <= 1;
  const bool change_nothing = std::ranges::max(mean) <= 0 && std::ranges::min(deviation) >= 1;
  const float unit = are_small && !change_nothing ? 255 : 1;
  for (std::size_t c = 0; c < mean.size(); ++c) {
    result.mean[c] = mean[c] * unit;
    result.deviation[c] = deviation[c] * unit;
    const bool is_usable = deviation[c] > 0 && std::isfinite(result.deviation[c]) &&
                           std::isfinite(1 / result.deviation[c] - result.mean[c] / result.deviation[c]);
    if (!is_usable) fail("the mean must be finite, and the deviation finite and above 0");
  }
}

}  // namespace

Preprocessing preset_named(std::string_view name) { return kPresets[index_among(kPresetNames, name, "preprocessing")]; }

Preprocessing overridden(const Preprocessing& usual, const PictureOptions& options) {
  Preprocessing result = options.preset.empty() ? usual : preset_named(options.preset);
  if (!options.fit.empty()) result.fit = static_cast<Fit>(index_among(kFitNames, options.fit, "fit"));
  if (!options.channels.empty()) result.bgr = index_among(kChannelOrders, options.channels, "channel order") == 1;
  if (options.mean || options.deviation) {
    set_normalisation(result, options.mean.value_or(ChannelValues{0, 0, 0}),
                      options.deviation.value_or(ChannelValues{1, 1, 1}));
  }
  result.crop_fraction = options.crop_fraction.value_or(usual.crop_fraction);
  if (!(result.crop_fraction >= kLeastCropFraction && result.crop_fraction <= 1))
    fail("the crop fraction must be from {} to 1, not {}", kLeastCropFraction, result.crop_fraction);
  return result;
}

}  // namespace thimble::inspect
