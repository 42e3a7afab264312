#include "tasks/quantize/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "tasks/quantize/probe.h"

namespace thimble::tasks::quantizer {
namespace {

// Sums of squares of values below this fit a float.
constexpr float kMostMagnitude = 1e15F;

// False if a value is NaN or too large. A float's bits are greatest as a signed integer for the greatest positive
// number, and as an unsigned one for the least negative. Unlike comparisons of floats, these vectorise, and do not skip
// NaN.
bool widen(Range& range, std::span<const float> values) {
  auto high = std::bit_cast<std::int32_t>(range.high);
  auto low = std::bit_cast<std::uint32_t>(-std::abs(range.low));
  for (const float value : values) {
    high = std::max(high, std::bit_cast<std::int32_t>(value));
    low = std::max(low, std::bit_cast<std::uint32_t>(value));
  }
  range = {std::bit_cast<float>(low), std::bit_cast<float>(high)};
  return range.low > -kMostMagnitude && range.high < kMostMagnitude;
}

// Stripes of the eight corners of the colour cube.
Sample colour_bars(vision::Size size) {
  Sample sample{"a test card", {.target = size}, std::vector<std::uint8_t>(std::size_t{3} * size.width * size.height)};
  for (std::size_t i = 0; i < sample.rgb.size(); ++i) {
    const std::size_t corner = i / 3 * 8 / (sample.rgb.size() / 3);
    sample.rgb[i] = (corner >> i % 3 & 1) != 0 ? 255 : 0;
  }
  return sample;
}

}  // namespace

std::vector<std::vector<Range>> measure_ranges(const Workshop& shop) {
  const std::span<const graph::TensorId> sources = shop.flow.sources();
  const graph::Graph& shapes = shop.subject.shapes();
  std::vector<std::vector<Range>> ranges;
  std::vector<std::size_t> bytes;
  for (const graph::TensorId id : sources) {
    ranges.emplace_back(shop.flow.lanes(id).size());
    bytes.push_back(graph::tensor_bytes(DataType::float32, shapes.tensor(id).shape));
  }
  const std::vector<std::size_t> ends = pass_ends(bytes);
  const Sample bars = colour_bars(shop.subject.picture.input.size);
  Stage stage(shop.progress, "ranges", ends.size() * shop.samples.size());
  for (std::size_t first = 0; const std::size_t end : ends) {
    const std::span<const graph::TensorId> shown = sources.subspan(first, end - first);
    Probe probe(shop.context, shop.subject, with_outputs(shop.subject, shown));
    const auto observe = [&](const Sample& sample) {
      probe.look_at(sample);
      shop.in_parallel(shown.size(), [&](std::size_t i) {
        if (&sample == &bars && !shop.flow.is_picture(shown[i])) return;
        const graph::Tensor& tensor = shapes.tensor(shown[i]);
        std::vector<Range>& channels = ranges[first + i];
        const std::span<const float> values = probe.values(i);
        const std::size_t plane = channels.size() == 1 ? values.size() : tensor.shape[2] * tensor.shape[3];
        for (std::size_t at = 0; at < values.size(); at += plane) {
          if (!widen(channels[at / plane % channels.size()], values.subspan(at, plane))) {
            fail("on {} the model makes NaN or huge values in \"{}\"; check its weights and the preprocessing",
                 sample.name, tensor.name);
          }
        }
      });
    };
    for (const Sample& sample : shop.samples) {
      stage.step();
      observe(sample);
    }
    observe(bars);
    first = end;
  }
  return ranges;
}

}  // namespace thimble::tasks::quantizer
