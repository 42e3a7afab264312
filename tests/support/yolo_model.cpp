#include "support/yolo_model.h"

#include <cmath>
#include <numeric>
#include <string>

#include "base/format.h"
#include "support/test_graph.h"

namespace thimble::testing {
namespace {

using graph::Shape;
using graph::TensorId;

constexpr int kLevels = 3;
constexpr int kChannels = 8;
constexpr int kBins = 16;
constexpr float kOff = -20;  // The logit of a score that is as good as 0, and, negated, as good as 1.
constexpr float kAnchors[kLevels][6] = {
    {10, 13, 16, 30, 33, 23}, {30, 61, 62, 45, 59, 119}, {116, 90, 156, 198, 373, 326}};

int stride_of(int level) { return 8 << level; }
float logit_of_object(int level) { return static_cast<float>(3 - level); }
bool is_yolox(YoloFamily family) { return family == YoloFamily::yolox || family == YoloFamily::yolox_decoded; }

// The parameters of a 1x1 convolution on the mean colours of a level's cells.
struct Predictor {
  Predictor(int channels, float bias) : weights(channels * kChannels), biases(channels, bias) {}

  // Makes `channel` measure how far a cell has the level's colour and no other.
  void fire_on(int channel, int level) {
    const float gain = logit_of_object(level) - kOff;
    for (int colour = 0; colour < 3; ++colour)
      weights[channel * kChannels + colour] = colour == level ? gain : -gain / 2;
    biases[channel] = kOff;
  }

  Floats weights;
  Floats biases;
};

class ModelBuilder : private TestGraph {
 public:
  explicit ModelBuilder(const YoloSpec& spec) : spec_(spec) {}

  graph::Graph build() {
    TensorId map = input({1, 3, spec_.height, spec_.width});
    graph.inputs[0].name = graph.tensor(map).name = "images";
    map = halve(halve(map, true), false);
    for (TensorId& level : maps_) level = map = halve(map, false);

    switch (spec_.family) {
      case YoloFamily::yolov5:
        output(anchor_rows());
        break;
      case YoloFamily::yolov5_raw:
        for (int level = 0; level < kLevels; ++level) output(anchor_logits(level));
        break;
      case YoloFamily::yolov7_nms:
        output(suppress(anchor_rows()));
        break;
      case YoloFamily::yolov8:
        output(distance_columns(false));
        break;
      case YoloFamily::yolov10:
        output(take_best(distance_columns(true)));
        break;
      case YoloFamily::yolox:
        output(offset_rows());
        break;
      case YoloFamily::yolox_decoded:
        output(decode_offsets(offset_rows()));
        break;
    }
    std::string names;
    for (int i = 0; i < spec_.classes; ++i) names += format("{}{}: 'class{}'", i == 0 ? "" : ", ", i, i);
    graph.metadata = {{"names", "{" + names + "}"}, {"stride", "32"}};
    return std::move(graph);
  }

 private:
  std::int64_t rows(int level) const { return spec_.height / stride_of(level); }
  std::int64_t columns(int level) const { return spec_.width / stride_of(level); }

  TensorId table(const Shape& shape, const Floats& values) { return constant(floats(shape, values)); }

  // A second result has the id after the first.
  TensorId along(const char* op, std::int64_t axis, std::vector<TensorId> inputs, int results = 1) {
    return nodes(op, results, std::move(inputs), {{"axis", axis}})[0];
  }
  TensorId reshape(TensorId x, const Integers& shape) { return node("Reshape", {x, list(shape)}); }
  TensorId transpose(TensorId x, const Integers& order) { return node("Transpose", {x}, {{"perm", order}}); }
  TensorId to_float(TensorId x) { return node("Cast", {x}, {{"to", std::int64_t{1}}}); }
  TensorId slice(TensorId x, int axis, int begin, int end) {
    return node("Slice", {x, list({begin}), list({end}), list({axis})});
  }

  // Averages 2x2 pixels. The first layer also brings the family's input to RGB from 0 to 1.
  TensorId halve(TensorId x, bool is_first) {
    const int inputs = is_first ? 3 : kChannels;
    const bool converts = is_first && is_yolox(spec_.family);
    Floats weights(kChannels * inputs * 4);
    for (int colour = 0; colour < 3; ++colour) {
      std::fill_n(&weights[(colour * inputs + (converts ? 2 - colour : colour)) * 4], 4,
                  converts ? 0.25F / 255 : 0.25F);
    }
    const TensorId kernel = table({kChannels, inputs, 2, 2}, weights);
    return node("Relu", {node("Conv", {x, kernel}, {{"strides", Integers{2, 2}}})});
  }

  TensorId predict(int level, const Predictor& predictor) {
    const std::int64_t channels = std::ssize(predictor.biases);
    return node("Conv", {maps_[level], table({channels, kChannels, 1, 1}, predictor.weights),
                         table({channels}, predictor.biases)});
  }

  // Each cell's x and y, plus `offset`.
  Floats grid(int level, float offset) const {
    Floats values;
    for (int y = 0; y < rows(level); ++y) {
      for (int x = 0; x < columns(level); ++x) {
        values.insert(values.end(), {static_cast<float>(x) + offset, static_cast<float>(y) + offset});
      }
    }
    return values;
  }

  // The grids and strides of all levels, as [1, cells, 2] and [1, cells, 1].
  std::pair<TensorId, TensorId> cells_and_strides(float offset) {
    Floats cells;
    Floats strides;
    for (int level = 0; level < kLevels; ++level) {
      for (const float value : grid(level, offset)) cells.push_back(value);
      strides.resize(cells.size() / 2, static_cast<float>(stride_of(level)));
    }
    const TensorId all_cells = table({1, std::ssize(strides), 2}, cells);
    return {all_cells, table({1, std::ssize(strides), 1}, strides)};
  }

  // The anchor with the level's own number fires.
  TensorId anchor_logits(int level) {
    const int fields = 5 + spec_.classes;
    Predictor predictor(3 * fields, kOff);
    for (int axis = 0; axis < 2; ++axis) {
      const float sigmoid = std::sqrt(static_cast<float>(stride_of(level)) / kAnchors[level][2 * level + axis]) / 2;
      predictor.biases[level * fields + axis] = 0;
      predictor.biases[level * fields + axis + 2] = std::log(sigmoid / (1 - sigmoid));
    }
    predictor.fire_on(level * fields + 4, level);
    predictor.biases[level * fields + 5 + level % spec_.classes] = -kOff;
    return transpose(reshape(predict(level, predictor), {1, 3, fields, rows(level), columns(level)}), {0, 1, 3, 4, 2});
  }

  TensorId anchor_rows() {
    std::vector<TensorId> levels;
    for (int level = 0; level < kLevels; ++level) {
      const TensorId values = node("Sigmoid", {anchor_logits(level)});
      const TensorId first = along("Split", 4, {values, list({2, 2, 1 + spec_.classes})}, 3);
      const TensorId cells = table({rows(level), columns(level), 2}, grid(level, -0.5F));
      const TensorId in_cells = node("Add", {node("Mul", {first, scalar(2)}), cells});
      const TensorId centres = node("Mul", {in_cells, scalar(static_cast<float>(stride_of(level)))});
      const TensorId squares = node("Pow", {node("Mul", {first + 1, scalar(2)}), scalar(2)});
      const TensorId sizes = node("Mul", {squares, table({3, 1, 1, 2}, Floats(kAnchors[level], kAnchors[level] + 6))});
      levels.push_back(reshape(along("Concat", 4, {centres, sizes, first + 2}), {1, -1, 5 + spec_.classes}));
    }
    return along("Concat", 1, levels);
  }

  TensorId suppress(TensorId predictions) {
    const Floats to_corners = {1, 0, 1, 0, 0, 1, 0, 1, -0.5F, 0, 0.5F, 0, 0, -0.5F, 0, 0.5F};
    const TensorId boxes = node("MatMul", {slice(predictions, 2, 0, 4), table({4, 4}, to_corners)});
    const TensorId products = node("Mul", {slice(predictions, 2, 5, 5 + spec_.classes), slice(predictions, 2, 4, 5)});
    const TensorId scores = transpose(products, {0, 2, 1});
    const TensorId kept =
        node("NonMaxSuppression", {boxes, scores, list({20}), table({1}, {0.45F}), table({1}, {0.25F})});
    const TensorId kept_boxes = node("GatherND", {boxes, along("Gather", 1, {kept, list({0, 2})})});
    const TensorId kept_scores = node("Unsqueeze", {node("GatherND", {scores, kept}), list({1})});
    return along("Concat", 1,
                 {to_float(slice(kept, 1, 0, 1)), kept_boxes, to_float(slice(kept, 1, 1, 2)), kept_scores});
  }

  TensorId distance_columns(bool as_corners) {
    std::vector<TensorId> boxes;
    std::vector<TensorId> scores;
    for (int level = 0; level < kLevels; ++level) {
      Predictor sides(4 * kBins, kOff);  // Bins 0 and 1 are equally likely, so each side is half a cell away.
      for (int side = 0; side < 4; ++side) sides.biases[side * kBins] = sides.biases[side * kBins + 1] = 0;
      Predictor classes(spec_.classes, kOff);
      classes.fire_on(level % spec_.classes, level);
      boxes.push_back(reshape(predict(level, sides), {1, 4, kBins, -1}));
      scores.push_back(reshape(predict(level, classes), {1, spec_.classes, -1}));
    }
    Floats bins(kBins);
    std::iota(bins.begin(), bins.end(), 0.0F);
    const TensorId shares = along("Softmax", 1, {transpose(along("Concat", 3, boxes), {0, 2, 1, 3})});
    const TensorId distances = reshape(node("Conv", {shares, table({1, kBins, 1, 1}, bins)}), {1, 4, -1});
    const auto [cells, strides] = cells_and_strides(0.5F);
    const TensorId centres = transpose(cells, {0, 2, 1});
    const TensorId low = node("Sub", {centres, slice(distances, 1, 0, 2)});
    const TensorId high = node("Add", {centres, slice(distances, 1, 2, 4)});
    const TensorId box =
        as_corners ? along("Concat", 1, {low, high})
                   : along("Concat", 1, {node("Div", {node("Add", {low, high}), scalar(2)}), node("Sub", {high, low})});
    const TensorId in_pixels = node("Mul", {box, transpose(strides, {0, 2, 1})});
    return along("Concat", 1, {in_pixels, node("Sigmoid", {along("Concat", 2, scores)})});
  }

  TensorId take_best(TensorId predictions) {
    constexpr std::int64_t kBest = 20;
    const TensorId pairs = transpose(slice(predictions, 1, 4, 4 + spec_.classes), {0, 2, 1});
    const TensorId scores = along("TopK", 0, {reshape(pairs, {-1}), list({kBest})}, 2);
    const TensorId places = scores + 1;
    const TensorId boxes =
        along("Gather", 2, {slice(predictions, 1, 0, 4), node("Div", {places, list({spec_.classes})})});
    const TensorId classes = to_float(node("Mod", {places, list({spec_.classes})}));
    return along("Concat", 2,
                 {transpose(boxes, {0, 2, 1}), reshape(scores, {1, kBest, 1}), reshape(classes, {1, kBest, 1})});
  }

  TensorId offset_rows() {
    std::vector<TensorId> levels;
    for (int level = 0; level < kLevels; ++level) {
      Predictor box(4, 0);
      box.biases[0] = box.biases[1] = 0.5F;
      Predictor objectness(1, 0);
      objectness.fire_on(0, level);
      Predictor classes(spec_.classes, kOff);
      classes.biases[level % spec_.classes] = -kOff;
      const TensorId fields = along("Concat", 1,
                                    {predict(level, box), node("Sigmoid", {predict(level, objectness)}),
                                     node("Sigmoid", {predict(level, classes)})});
      levels.push_back(reshape(fields, {1, 5 + spec_.classes, -1}));
    }
    return transpose(along("Concat", 2, levels), {0, 2, 1});
  }

  TensorId decode_offsets(TensorId raw) {
    const auto [cells, strides] = cells_and_strides(0);
    const TensorId centres = node("Mul", {node("Add", {slice(raw, 2, 0, 2), cells}), strides});
    const TensorId sizes = node("Mul", {node("Exp", {slice(raw, 2, 2, 4)}), strides});
    return along("Concat", 2, {centres, sizes, slice(raw, 2, 4, 5 + spec_.classes)});
  }

  YoloSpec spec_;
  TensorId maps_[kLevels] = {};
};

}  // namespace

graph::Graph make_yolo_model(const YoloSpec& spec) { return ModelBuilder(spec).build(); }

YoloScene make_yolo_scene(const YoloSpec& spec) {
  YoloScene scene{spec.width, spec.height, std::vector<std::uint8_t>(spec.width * spec.height * 3, 114)};
  const int corners[kLevels][2] = {{spec.width - 16, 8}, {16, 0}, {32, spec.height - 32}};
  for (int level = 0; level < kLevels; ++level) {
    const auto [left, top] = corners[level];
    const int side = stride_of(level);
    for (int y = top; y < top + side; ++y) {
      for (int sample = left * 3; sample < (left + side) * 3; ++sample) {
        scene.rgb[y * spec.width * 3 + sample] = sample % 3 == level ? 255 : 0;
      }
    }
    scene.objects.push_back({{static_cast<float>(left), static_cast<float>(top), static_cast<float>(left + side),
                              static_cast<float>(top + side)},
                             1 / (1 + std::exp(-logit_of_object(level))),
                             level % spec.classes});
  }
  return scene;
}

std::vector<float> yolo_input(const YoloSpec& spec, const YoloScene& scene) {
  const std::size_t pixels = scene.rgb.size() / 3;
  std::vector<float> input(scene.rgb.size());
  for (std::size_t i = 0; i < input.size(); ++i) {
    const std::size_t plane = is_yolox(spec.family) ? 2 - i % 3 : i % 3;
    input[plane * pixels + i / 3] = static_cast<float>(scene.rgb[i]) / (is_yolox(spec.family) ? 1.0F : 255.0F);
  }
  return input;
}

}  // namespace thimble::testing
