// Two things are read. One is the arithmetic between the input and the first convolution, which settles the matter.
//
// The other is the size of that convolution's filters. Training with batch normalisation brings their results to a
// spread of a few units whatever the input's range, so the filters shrink as the range grows. The upper quartile of
// their Euclidean lengths is, in the files that were measured:
//
//   samples of 0 to 1      8 to 25 in YOLOv5, v5-Lite, v8, 11 and DEIM
//   ImageNet's deviations  0.5 in NanoDet, and 13 in the first YOLOX
//   samples of 0 to 255    0.2 in YOLOX, and 0.01 in YuNet
//
// Families differ by too much for one scale, but within one, a factor of 58 or 255 stands out.
#include "inspect/input_evidence.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "graph/ranks.h"
#include "inspect/head/elements.h"
#include "ops/set_up.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::is_one_of;
using graph::kNone;
using graph::Node;
using vision::Fit;

constexpr ChannelValues kZeros{0, 0, 0};
constexpr ChannelValues kOnes{1, 1, 1};
constexpr ChannelValues kFullScale{255, 255, 255};
constexpr ChannelValues kImagenetMean{123.675F, 116.28F, 103.53F};
constexpr ChannelValues kImagenetDeviation{58.395F, 57.12F, 57.375F};

// In the order of Family.
constexpr Preprocessing kUsual[] = {
    {},
    {Fit::top_left, true, kZeros, kOnes},
    {Fit::stretch, true, {103.53F, 116.28F, 123.675F}, {57.375F, 57.12F, 58.395F}},
    {Fit::stretch, false, kImagenetMean, kImagenetDeviation},
    {.fit = Fit::top_left, .bgr = true, .deviation = kOnes, .fill = 0},
    {.fit = Fit::top_left, .mean = {127.5F, 127.5F, 127.5F}, .deviation = {128, 128, 128}, .fill = 0},
    {Fit::top_left, true, {104, 117, 123}, kOnes},
    {Fit::stretch, false, {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}},
    {Fit::stretch},
};
static_assert(std::size(kUsual) == static_cast<std::size_t>(Family::detr) + 1);

// Filters below these take samples of 0 to 255, in a family that usually takes 0 to 1, or ImageNet's deviations.
constexpr double kShortForFractions = 0.2;
constexpr double kShortForDeviations = 0.03;
// And above this they do not, in a family that usually does.
constexpr double kLongForSamples = 2;
// A filter that averages is short too, but its weights add up to 1.
constexpr double kLeastAveragingSum = 0.9;
// A vision transformer cuts its input into patches of at least this side.
constexpr std::int64_t kLeastPatch = 14;

// The first convolution sees input * scale + offset.
struct Stem {
  const Node* convolution = nullptr;
  double scale = 1;
  double offset = 0;
  bool swaps_channels = false;
};

// Follows one element of the first convolution's input back to the graph's.
Stem find_stem(const Graph& graph) {
  const auto first = std::ranges::find(graph.nodes, "Conv", &Node::op);
  if (first == graph.nodes.end() || graph.tensor(first->input(0)).shape.element_count() == 0) return {};
  ConstantReader constants;
  ElementFinder finder(graph, constants);
  Stem stem{&*first};
  Element element = finder.origin({first->input(0), 0});
  for (const Node* node = nullptr; (node = finder.producer(element.tensor)) != nullptr;) {
    const Position at = position_of(element.index, graph.tensor(element.tensor).shape);
    const bool is_arithmetic = is_one_of(node->op, "Add Sub Mul Div");
    const std::size_t data =
        is_arithmetic && is_one_of(node->op, "Add Mul") && graph.tensor(node->input(0)).constant ? 1 : 0;
    const graph::Tensor& input = graph.tensor(node->input(data));
    if (input.shape.rank() != at.rank() || input.shape_is_bound || input.shape.element_count() == 0) return {};
    if (is_arithmetic) {
      const graph::TensorId other = node->input(1 - data);
      if (!graph.tensor(other).constant) return {};
      const double value = finder.constant({other, index_of(at, graph.tensor(other).shape)});
      if (is_one_of(node->op, "Add Sub")) stem.offset += stem.scale * (node->op == "Add" ? value : -value);
      if (is_one_of(node->op, "Mul Div")) stem.scale *= node->op == "Mul" ? value : 1 / value;
    } else if (!is_one_of(node->op, "Cast Pad Resize AveragePool MaxPool SpaceToDepth DequantizeLinear Clip")) {
      return {};
    }
    // These keep the first channel first, and which pixel it is does not matter.
    Position before = at;
    for (int axis = 0; axis < at.rank(); ++axis) before[axis] = std::min(at[axis], input.shape[axis] - 1);
    element = finder.origin({node->input(data), index_of(before, input.shape)});
  }
  if (element.tensor != graph.inputs[0].tensor) return {};
  const graph::Shape& shape = graph.tensor(element.tensor).shape;
  stem.swaps_channels = position_of(element.index, shape)[height_axis_of(shape) == 2 ? 1 : 3] == 2;
  return stem;
}

struct FilterSize {
  double length = 0;
  double absolute_sum = 0;
};

// Upper quartiles. Nothing if the weights are not at hand, or mostly zero.
std::optional<FilterSize> filter_size(const Graph& graph, const Node& convolution) {
  const graph::Tensor& weights = graph.tensor(convolution.input(1));
  if (!ops::is_cheap_to_read(weights.constant) || weights.shape.element_count() == 0 ||
      weights.type != DataType::float32)
    return std::nullopt;
  const std::vector<float> values = weights.constant->to_vector<float>();
  const auto filters = static_cast<std::size_t>(weights.shape[0]);
  std::vector<double> squares(filters);
  std::vector<double> sums(filters);
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (!std::isfinite(values[index])) return std::nullopt;
    squares[index / (values.size() / filters)] += 1.0 * values[index] * values[index];
    sums[index / (values.size() / filters)] += std::abs(values[index]);
  }
  std::ranges::sort(squares);
  std::ranges::sort(sums);
  const FilterSize size{std::sqrt(squares[filters * 3 / 4]), sums[filters * 3 / 4]};
  return size.length > 0 ? std::optional(size) : std::nullopt;
}

// The backbones that come from ImageNet unchanged: torchvision's ResNet, and vision transformers.
bool has_imagenet_stem(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    if (node.op != "Conv") return false;
    const graph::Shape& filters = graph.tensor(node.input(1)).shape;
    return filters.rank() == 4 && filters[1] == 3 && (filters[2] == 7 || filters[2] >= kLeastPatch);
  });
}

std::optional<Preprocessing> for_own_scaling(const Stem& stem, Preprocessing usual) {
  constexpr double kSampleSized = 16;
  constexpr double kLeastInverseDeviation = 3.5;
  const double scale = std::abs(stem.scale);
  const bool takes_samples = scale > 0 && (1 / scale > kSampleSized || std::abs(stem.offset) / scale > kSampleSized);
  if (stem.convolution == nullptr || !(takes_samples || scale > kLeastInverseDeviation)) return std::nullopt;
  usual.mean = kZeros;
  usual.deviation = takes_samples ? kOnes : kFullScale;
  return usual;
}

// Returns why the choice is in doubt, if it is.
std::string_view weigh_filters(const Graph& graph, const Stem& stem, Family family, Preprocessing& result) {
  const std::optional<FilterSize> size =
      stem.convolution != nullptr ? filter_size(graph, *stem.convolution) : std::nullopt;
  if (!size) return {};
  const double length = size->length * std::abs(stem.scale);
  if (result.deviation == kOnes) {
    if (length <= kLongForSamples) return {};
    if (family == Family::yolox) {
      result = {Fit::top_left, false, kImagenetMean, kImagenetDeviation};
      return "its first weights are as large as those of a YOLOX from before August 2021";
    }
    return "its first weights are larger than is usual for samples of 0 to 255";
  }
  const double least = result.deviation == kFullScale ? kShortForFractions : kShortForDeviations;
  if (length >= least || size->absolute_sum >= kLeastAveragingSum) return {};
  result.mean = kZeros;
  result.deviation = kOnes;
  return "its first weights are small enough for samples of 0 to 255";
}

std::string as_options(const Preprocessing& preprocessing) {
  const auto list = [](const ChannelValues& values) {
    return values[0] == values[1] && values[1] == values[2] ? format("{}", values[0])
                                                            : format("{},{},{}", values[0], values[1], values[2]);
  };
  return format("--fit {} --channels {} --mean {} --std {}", kFitNames[static_cast<std::size_t>(preprocessing.fit)],
                kChannelOrders[preprocessing.bgr ? 1 : 0], list(preprocessing.mean), list(preprocessing.deviation));
}

}  // namespace

std::optional<Preprocessing> preprocessing_for_own_scaling(const Graph& specialised, Preprocessing usual) {
  return for_own_scaling(find_stem(specialised), usual);
}

Preprocessing likely_preprocessing(const Graph& graph, PictureModel& model, Family family,
                                   const PictureOptions& asked) {
  const Stem stem = find_stem(model.specialised);
  Preprocessing result = kUsual[static_cast<std::size_t>(family)];
  std::string_view doubt;
  if (family == Family::ssd) doubt = "detectors with a background class differ in this";
  if (family == Family::detr && has_imagenet_stem(model.specialised)) {
    result = kUsual[static_cast<std::size_t>(Family::picodet)];
  } else if (family == Family::yolo && graph.inputs.size() > 1) {
    result = kUsual[static_cast<std::size_t>(Family::picodet)];
    doubt = "it takes a scale factor, as PaddleDetection's models do, and they differ in this";
  }
  if (const std::optional<Preprocessing> own = for_own_scaling(stem, result)) {
    result = *own;
    doubt = {};
  } else if (model.input.type == DataType::uint8 || asked.sets_normalisation()) {
    doubt = {};
  } else if (const std::string_view reason = weigh_filters(model.specialised, stem, family, result); !reason.empty()) {
    doubt = reason;
  }
  if (stem.swaps_channels) {
    result.bgr = !result.bgr;
    if (asked.channels.empty() && asked.preset.empty()) doubt = "it reverses its input's channels";
  }
  if (!doubt.empty()) {
    model.warnings.push_back(format("the model does not say how to prepare its pictures, and {}; assuming {}", doubt,
                                    as_options(overridden(result, asked))));
  }
  return result;
}

}  // namespace thimble::inspect
