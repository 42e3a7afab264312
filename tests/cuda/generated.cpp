#include "cuda/generated.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace thimble::testing {
namespace {

class YoloBlocks : public RandomDetector {
 public:
  Id unit(Id x, std::int64_t filters, int kernel, int stride = 1) { return silu(convolve(x, filters, kernel, stride)); }

  Id pyramid(Id x) {
    std::vector<Id> parts{unit(x, shape(x)[1] / 2, 1)};
    while (parts.size() < 4)
      parts.push_back(node("MaxPool", {parts.back()}, {{"kernel_shape", Integers{5, 5}}, {"pads", Integers(4, 2)}}));
    return unit(concat(parts), shape(x)[1], 1);
  }
};

class Yolov5 : private YoloBlocks {
 public:
  graph::Graph build(int side, std::int64_t c, int classes) {
    const Id stem = silu(convolve(input({1, 3, side, side}), c, 6, 2, {{"pads", Integers{2, 2, 2, 2}}}));
    const Id p2 = c3(unit(stem, 2 * c, 3, 2), 2 * c, 1, true);
    const Id p3 = c3(unit(p2, 4 * c, 3, 2), 4 * c, 2, true);
    const Id p4 = c3(unit(p3, 8 * c, 3, 2), 8 * c, 3, true);
    const Id p5 = unit(pyramid(c3(unit(p4, 16 * c, 3, 2), 16 * c, 1, true)), 8 * c, 1);
    const Id middle = unit(c3(concat({resize(p5, 2, "nearest"), p4}), 8 * c, 1, false), 4 * c, 1);
    const Id small = c3(concat({resize(middle, 2, "nearest"), p3}), 4 * c, 1, false);
    const Id medium = c3(concat({unit(small, 4 * c, 3, 2), middle}), 8 * c, 1, false);
    const Id large = c3(concat({unit(medium, 8 * c, 3, 2), p5}), 16 * c, 1, false);
    return finish({small, medium, large}, classes);
  }

 private:
  Id c3(Id x, std::int64_t filters, int blocks, bool has_shortcuts) {
    Id deep = unit(x, filters / 2, 1);
    for (int block = 0; block < blocks; ++block) {
      const Id change = unit(unit(deep, filters / 2, 1), filters / 2, 3);
      deep = has_shortcuts ? node("Add", {deep, change}) : change;
    }
    return unit(concat({deep, unit(x, filters / 2, 1)}), filters, 1);
  }
};

class Yolov8 : private YoloBlocks {
 public:
  graph::Graph build(int side, std::int64_t c, int classes) {
    const Id stem = unit(input({1, 3, side, side}), c, 3, 2);
    const Id p2 = c2f(unit(stem, 2 * c, 3, 2), 2 * c, 1, true);
    const Id p3 = c2f(unit(p2, 4 * c, 3, 2), 4 * c, 2, true);
    const Id p4 = c2f(unit(p3, 8 * c, 3, 2), 8 * c, 2, true);
    const Id p5 = pyramid(c2f(unit(p4, 16 * c, 3, 2), 16 * c, 1, true));
    const Id middle = c2f(concat({resize(p5, 2, "nearest"), p4}), 8 * c, 1, false);
    const Id small = c2f(concat({resize(middle, 2, "nearest"), p3}), 4 * c, 1, false);
    const Id medium = c2f(concat({unit(small, 4 * c, 3, 2), middle}), 8 * c, 1, false);
    const Id large = c2f(concat({unit(medium, 8 * c, 3, 2), p5}), 16 * c, 1, false);
    output(decode({small, medium, large}, side, classes));
    return std::move(graph);
  }

 private:
  static constexpr std::int64_t kBins = 16;

  std::vector<Id> split(Id x, const Integers& channels) {
    return nodes("Split", 2, {x, list(channels)}, {{"axis", std::int64_t{1}}});
  }
  Id reshape(Id x, const Integers& sides) { return node("Reshape", {x, list(sides)}); }

  Id c2f(Id x, std::int64_t filters, int blocks, bool has_shortcuts) {
    std::vector<Id> parts = split(unit(x, filters, 1), {filters / 2, filters / 2});
    for (int block = 0; block < blocks; ++block) {
      const Id change = unit(unit(parts.back(), filters / 2, 3), filters / 2, 3);
      parts.push_back(has_shortcuts ? node("Add", {parts.back(), change}) : change);
    }
    return unit(concat(parts), filters, 1);
  }

  Id branch(Id map, std::int64_t width, std::int64_t fields) {
    return convolve(unit(unit(map, width, 3), width, 3), fields, 1);
  }

  // Each side of a box is the mean of a distribution over distances from its cell's centre.
  Id decode(const std::array<Id, 3>& maps, int side, std::int64_t classes) {
    const std::int64_t channels = shape(maps[0])[1];
    std::vector<Id> levels;
    Floats centres;
    Floats centres_y;
    Floats strides;
    for (const Id map : maps) {
      const Id sides = branch(map, std::max(channels / 4, 4 * kBins), 4 * kBins);
      const Id scores = branch(map, std::max(channels, std::min<std::int64_t>(classes, 100)), classes);
      levels.push_back(reshape(concat({sides, scores}), {1, 4 * kBins + classes, -1}));
      const std::int64_t cells = shape(map)[2];
      for (std::int64_t y = 0; y < cells; ++y) {
        for (std::int64_t x = 0; x < cells; ++x) {
          centres.push_back(static_cast<float>(x) + 0.5F);
          centres_y.push_back(static_cast<float>(y) + 0.5F);
          strides.push_back(static_cast<float>(side) / static_cast<float>(cells));
        }
      }
    }
    centres.insert(centres.end(), centres_y.begin(), centres_y.end());
    Floats bins(kBins);
    std::iota(bins.begin(), bins.end(), 0.0F);

    const std::vector<Id> logits = split(node("Concat", levels, {{"axis", std::int64_t{2}}}), {4 * kBins, classes});
    const Id by_bin = node("Transpose", {reshape(logits[0], {1, 4, kBins, -1})}, {{"perm", Integers{0, 2, 1, 3}}});
    const Id shares = node("Softmax", {by_bin}, {{"axis", std::int64_t{1}}});
    const Id means = node("Conv", {shares, constant(floats({1, kBins, 1, 1}, bins))});
    const std::vector<Id> distances = split(reshape(means, {1, 4, -1}), {2, 2});
    const Id origins = constant(floats({1, 2, std::ssize(strides)}, centres));
    const Id low = node("Sub", {origins, distances[0]});
    const Id high = node("Add", {origins, distances[1]});
    const Id middles = node("Div", {node("Add", {low, high}), scalar(2)});
    const Id in_cells = concat({middles, node("Sub", {high, low})});
    const Id boxes = node("Mul", {in_cells, constant(floats({1, std::ssize(strides)}, strides))});
    return concat({boxes, node("Sigmoid", {logits[1]})});
  }
};

}  // namespace

RandomDetector::Id RandomDetector::convolve(Id x, std::int64_t filters, std::int64_t kernel, std::int64_t stride,
                                            Attributes attributes) {
  graph::Node settings{.attributes = std::move(attributes)};
  if (settings.find("pads") == nullptr) settings.set("pads", Integers(4, kernel / 2));
  settings.set("strides", Integers{stride, stride});
  const std::int64_t inputs = shape(x)[1] / settings.integer("group", 1);
  const float magnitude = std::sqrt(6 / static_cast<float>(inputs * kernel * kernel));
  const Id weights = constant(dice.tensor({filters, inputs, kernel, kernel}, magnitude));
  return node("Conv", {x, weights, constant(dice.tensor({filters}, 0.1F))}, settings.attributes);
}

RandomDetector::Id RandomDetector::resize(Id x, float scale, const char* mode) {
  return node("Resize", {x, graph::kNone, constant(floats({4}, {1, 1, scale, scale}))}, {{"mode", std::string(mode)}});
}

graph::Graph RandomDetector::finish(const std::array<Id, 3>& maps, int classes) {
  for (const Id map : maps) {
    const Id logits = convolve(map, 3 * (5 + classes), 1);
    const Id fields = node("Reshape", {logits, list({1, 3, 5 + classes, shape(map)[2], shape(map)[3]})});
    output(node("Transpose", {fields}, {{"perm", Integers{0, 1, 3, 4, 2}}}));
  }
  return std::move(graph);
}

graph::Graph random_yolov5(int side, int stem_channels, int classes) {
  return Yolov5().build(side, stem_channels, classes);
}

graph::Graph random_yolov8(int side, int stem_channels, int classes) {
  return Yolov8().build(side, stem_channels, classes);
}

RandomFrame::RandomFrame(vision::Size size, Layout layout) {
  stored_size = size;
  const int sample_bytes = layout == Layout::p010 ? 2 : 1;
  const std::ptrdiff_t pitch = (layout == Layout::bottom_up_bgr ? 3 : sample_bytes) * size.width + 16;
  const std::ptrdiff_t chroma_rows = (size.height + 1) / 2;
  bytes.resize(pitch * (size.height + chroma_rows));
  Dice dice(size.width);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(dice.between(0, 255));

  const std::uint8_t* chroma = bytes.data() + pitch * size.height;
  chroma_shift_x = chroma_shift_y = layout == Layout::bottom_up_bgr ? 0 : 1;
  channels = {{{bytes.data(), pitch, sample_bytes},
               {chroma, pitch, 2 * sample_bytes},
               {chroma + sample_bytes, pitch, 2 * sample_bytes}}};
  if (layout == Layout::p010) {
    bits = 10;
    low_bits = 6;
  } else if (layout == Layout::planar_420) {
    channels[1] = {chroma + pitch / 2 * chroma_rows, pitch / 2, 1};
    channels[2] = {chroma, pitch / 2, 1};
  } else if (layout == Layout::grey) {
    channels[1] = channels[2] = {&(bytes.back() = 128), 0, 0};
  } else if (layout == Layout::bottom_up_bgr) {
    colours = video::Colours::rgb;
    for (int c = 0; c < 3; ++c) channels[c] = {chroma - pitch + 2 - c, -pitch, 3};
  }
}

video::Frame RandomFrame::moved_to(const std::uint8_t* device_bytes) const {
  video::Frame moved = static_cast<const video::Frame&>(*this);
  for (video::Channel& channel : moved.channels) channel.data = device_bytes + (channel.data - bytes.data());
  moved.is_on_gpu = true;
  return moved;
}

}  // namespace thimble::testing
