// Detectors with random weights and frames with random pixels, for checks that must run without any file.
#pragma once

#include <array>
#include <vector>

#include "support/test_graph.h"
#include "video/frame.h"

namespace thimble::testing {

class RandomDetector : public TestGraph {
 public:
  using Id = graph::TensorId;

  // Keeps the size of values, and but for the stride that of the image, unless `attributes` has pads of its own.
  Id convolve(Id x, std::int64_t filters, std::int64_t kernel, std::int64_t stride = 1, Attributes attributes = {});
  Id silu(Id x) { return node("Mul", {x, node("Sigmoid", {x})}); }
  Id concat(std::vector<Id> parts) { return node("Concat", std::move(parts), {{"axis", std::int64_t{1}}}); }
  Id resize(Id x, float scale, const char* mode);

  // Adds YOLOv5's raw head to maps with strides of 8, 16 and 32.
  graph::Graph finish(const std::array<Id, 3>& maps, int classes);

  Dice dice{1};
};

// The layers of YOLOv5 6.0. With 16 `stem_channels` and 80 classes, it is as much work as YOLOv5n.
graph::Graph random_yolov5(int side, int stem_channels, int classes);
// The layers of YOLOv8 and the decoding that Ultralytics exports. The same two numbers make it YOLOv8n.
graph::Graph random_yolov8(int side, int stem_channels, int classes);

struct RandomFrame : video::Frame {
  enum class Layout { nv12, planar_420, p010, bottom_up_bgr, grey };

  RandomFrame(vision::Size size, Layout layout);
  RandomFrame(const RandomFrame&) = delete;
  RandomFrame& operator=(const RandomFrame&) = delete;

  // The same frame, if `bytes` were at `device_bytes` on the GPU.
  video::Frame moved_to(const std::uint8_t* device_bytes) const;

  std::vector<std::uint8_t> bytes;
};

}  // namespace thimble::testing
