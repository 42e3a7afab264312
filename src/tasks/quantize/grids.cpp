// 1. Each channel's range is widened towards that of its tensor's widest. A channel that was quiet on these pictures
//    may be loud on the next. And a channel that is amplified has smaller weights in the next layer, which are then
//    rounded more coarsely. But a channel on which the next layer leans heavily is hardly widened at all, since
//    its rounding would drown the rest: a depthwise filter, say, has nothing else.
// 2. Each family takes the zero point that wastes the least of its channels' levels. That gives each channel the
//    smallest step with which it fits.
// 3. A channel's real step is its family's scale over its lane's factor. Where Adds tie a lane to several families, it
//    cannot suit them all, so scales and factors are fitted to the steps by least squares in logarithms.
// 4. Factors and then scales are set so that every channel fits, and one in each lane or family only just.
#include "tasks/quantize/grids.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace thimble::tasks::quantizer {
namespace {

constexpr int kTopLevel = 255;
// How far a channel goes towards the widest, in logarithms: if no layer leans on it, and at least.
constexpr double kPull = 0.5;
constexpr double kLeastPull = 0.05;
// A channel that never left zero is taken to reach this share of the widest.
constexpr double kLeastReach = 1.0 / 4096;
// A tensor that was always 0, or next to it, still needs a grid.
constexpr double kLeastWidth = 1e-12;
constexpr int kFittingRounds = 8;

struct Channel {
  double width() const { return below + above; }
  double step_at(int zero_point) const {
    return std::max(below > 0 ? below / zero_point : 0, above > 0 ? above / (kTopLevel - zero_point) : 0);
  }

  int family = 0;
  int lane = 0;
  double below = 0;  // How far it reaches on each side of zero.
  double above = 0;
  double step = 0;
};

// For each lane, how much the layer that needs it most leans on it, from 0 to 1. A term is a weight times the width of
// its input's range. A filter leans on a channel by its largest term there over its largest anywhere, and a layer by
// the mean over the filters that read the channel.
std::vector<float> find_leanings(const Workshop& shop, std::span<const std::vector<Range>> ranges) {
  std::vector<float> widths(shop.flow.lane_count());
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    for (std::size_t c = 0; c < ranges[i].size(); ++c) {
      float& width = widths[shop.flow.lanes(shop.flow.sources()[i])[c]];
      width = std::max(width, ranges[i][c].high - ranges[i][c].low);
    }
  }
  std::vector<float> leanings(widths.size());
  for (const Layer& layer : shop.layers) {
    if (!layer.reads_image()) continue;
    const std::span<const int> lanes = shop.flow.lanes(layer.input);
    const std::vector<float> matrix = read_weights(shop.subject.graph(), layer).matrix;
    std::vector<float> sums(lanes.size());
    std::vector<float> terms(layer.columns / layer.taps);
    const float* weight = matrix.data();
    for (int row = 0; row < layer.rows; ++row) {
      const int first = layer.channel_at(row, 0);
      for (std::size_t c = 0; c < terms.size(); ++c) {
        terms[c] = 0;
        for (int tap = 0; tap < layer.taps; ++tap)
          terms[c] = std::max(terms[c], std::abs(*weight++) * widths[lanes[first + c]]);
      }
      const float largest = std::ranges::max(terms);
      for (std::size_t c = 0; c < terms.size() && largest > 0; ++c) sums[first + c] += terms[c] / largest;
    }
    const int readers = layer.rows / layer.groups;
    for (std::size_t c = 0; c < lanes.size(); ++c)
      leanings[lanes[c]] = std::max(leanings[lanes[c]], sums[c] / static_cast<float>(readers));
  }
  return leanings;
}

// `channels` are those of one tensor.
void widen_side(const Flow& flow, std::span<const float> leanings, std::span<Channel> channels,
                double Channel::* side) {
  const double widest = std::ranges::max(channels, {}, side).*side;
  if (widest == 0) return;
  for (Channel& channel : channels) {
    const double own = std::max(channel.*side, widest * kLeastReach);
    const double gap = widest / own;
    const double harmless_gap = gap / std::max(gap * leanings[channel.lane], 1.0);
    // Without a factor, a channel has the whole tensor's range anyway.
    channel.*side = flow.is_pinned(channel.lane)
                        ? widest
                        : own * std::max(std::pow(harmless_gap, kPull), std::pow(gap, kLeastPull));
  }
}

std::vector<Channel> widened_channels(const Workshop& shop, std::span<const std::vector<Range>> ranges) {
  const Flow& flow = shop.flow;
  const std::vector<float> leanings = find_leanings(shop, ranges);
  std::vector<Channel> channels;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const graph::TensorId id = flow.sources()[i];
    for (std::size_t c = 0; c < ranges[i].size(); ++c)
      channels.push_back({flow.family(id), flow.lanes(id)[c], -ranges[i][c].low, ranges[i][c].high});
    for (const auto side : {&Channel::below, &Channel::above})
      widen_side(flow, leanings, std::span(channels).last(ranges[i].size()), side);
  }
  for (Channel& channel : channels) {
    if (channel.width() < kLeastWidth) channel.above = 1;
  }
  return channels;
}

int best_zero_point(std::span<Channel* const> channels) {
  std::array<double, kTopLevel + 1> wastes{};
  for (const Channel* channel : channels) {
    for (int zero_point = 0; zero_point <= kTopLevel; ++zero_point) {
      const double share = channel->step_at(zero_point) / channel->width();
      wastes[zero_point] += share * share;
    }
  }
  return static_cast<int>(std::ranges::min_element(wastes) - wastes.begin());
}

using Groups = std::map<int, std::vector<Channel*>>;

float geometric_mean(std::span<Channel* const> channels, FunctionRef<double(const Channel&)> value) {
  double sum = 0;
  for (const Channel* channel : channels) sum += std::log(value(*channel));
  return static_cast<float>(std::exp(sum / static_cast<double>(channels.size())));
}

}  // namespace

Grids choose_grids(const Workshop& shop, std::span<const std::vector<Range>> ranges) {
  const Flow& flow = shop.flow;
  std::vector<Channel> channels = widened_channels(shop, ranges);
  Groups families;
  Groups lanes;
  for (Channel& channel : channels) {
    families[channel.family].push_back(&channel);
    if (!flow.is_pinned(channel.lane)) lanes[channel.lane].push_back(&channel);
  }
  Grids grids{std::vector<Grid>(shop.subject.graph().tensors.size()), std::vector<float>(flow.lane_count(), 1)};
  for (const auto& [family, members] : families) {
    const int zero_point = grids.by_family[family].zero_point = best_zero_point(members);
    for (Channel* channel : members) channel->step = channel->step_at(zero_point);
  }

  const auto least_scale = [&](const Channel& channel) { return channel.step * grids.factors[channel.lane]; };
  const auto most_factor = [&](const Channel& channel) { return grids.by_family[channel.family].scale / channel.step; };
  for (int round = 0; round < kFittingRounds; ++round) {
    for (const auto& [family, members] : families) grids.by_family[family].scale = geometric_mean(members, least_scale);
    for (const auto& [lane, members] : lanes) grids.factors[lane] = geometric_mean(members, most_factor);
  }
  // A pinned channel fits only through the scale, so that is settled before the factors that depend on it.
  for (const Channel& channel : channels) {
    float& scale = grids.by_family[channel.family].scale;
    if (flow.is_pinned(channel.lane)) scale = std::max(scale, static_cast<float>(channel.step));
  }
  for (const auto& [lane, members] : lanes) {
    double factor = INFINITY;
    for (const Channel* channel : members) factor = std::min(factor, most_factor(*channel));
    grids.factors[lane] = static_cast<float>(factor);
  }
  for (const auto& [family, members] : families) {
    double scale = 0;
    for (const Channel* channel : members) scale = std::max(scale, least_scale(*channel));
    grids.by_family[family].scale = static_cast<float>(scale);
  }
  return grids;
}

}  // namespace thimble::tasks::quantizer
