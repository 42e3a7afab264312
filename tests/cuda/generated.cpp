#include "cuda/generated.h"

#include <cmath>

namespace thimble::testing {
namespace {

class Yolov5 : private RandomDetector {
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
  Id unit(Id x, std::int64_t filters, int kernel, int stride = 1) { return silu(convolve(x, filters, kernel, stride)); }

  Id c3(Id x, std::int64_t filters, int blocks, bool has_shortcuts) {
    Id deep = unit(x, filters / 2, 1);
    for (int block = 0; block < blocks; ++block) {
      const Id change = unit(unit(deep, filters / 2, 1), filters / 2, 3);
      deep = has_shortcuts ? node("Add", {deep, change}) : change;
    }
    return unit(concat({deep, unit(x, filters / 2, 1)}), filters, 1);
  }

  Id pyramid(Id x) {
    std::vector<Id> parts{unit(x, shape(x)[1] / 2, 1)};
    while (parts.size() < 4)
      parts.push_back(node("MaxPool", {parts.back()}, {{"kernel_shape", Integers{5, 5}}, {"pads", Integers(4, 2)}}));
    return unit(concat(parts), shape(x)[1], 1);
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
