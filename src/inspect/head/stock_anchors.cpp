#include "inspect/head/stock_anchors.h"

#include <vector>

#include "base/error.h"
#include "inspect/head/graph_facts.h"
#include "inspect/metadata.h"

namespace thimble::inspect {
namespace {

// For strides 8, 16, 32 and 64. Those of the YOLOs are for COCO, and the others for WIDER FACE.
constexpr float kYolov5[] = {10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326};
constexpr float kYolov7[] = {12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401};
constexpr float kFourLevels[] = {19,  27,  44,  40,  38,  94,  96,  68,  86,  152, 180, 137,
                                 140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792};
constexpr float kYolov5Face[] = {4, 5, 8, 10, 13, 16, 23, 29, 43, 55, 73, 105, 146, 217, 231, 300, 335, 433};
constexpr float kRetinaFace[] = {16, 16, 32, 32, 64, 64, 128, 128, 256, 256, 512, 512};
constexpr float kSlimRetinaFace[] = {10, 10, 16, 16, 24,  24,  32,  32,  48,  48,
                                     64, 64, 96, 96, 128, 128, 192, 192, 256, 256};

std::span<const float> stock_for(const graph::Graph& graph, const DenseHead& head) {
  const bool has_four_levels = head.levels.size() == 4;
  if (head.coding == BoxCoding::priors) return has_four_levels ? std::span<const float>(kSlimRetinaFace) : kRetinaFace;
  if (has_four_levels) return kFourLevels;
  if (head.extras.points_scale_with_anchors) return kYolov5Face;
  return anchor_family(graph) == AnchorFamily::yolov7 ? kYolov7 : kYolov5;
}

std::size_t numbers_wanted(const DenseHead& head) {
  std::size_t wanted = 0;
  for (const HeadLevel& level : head.levels) wanted += 2 * static_cast<std::size_t>(level.per_cell);
  return wanted;
}

bool share_out_anchors(std::span<const float> sizes, DenseHead& head) {
  if (sizes.size() != numbers_wanted(head)) return false;
  for (HeadLevel& level : head.levels) {
    level.anchors.resize(static_cast<std::size_t>(level.per_cell));
    for (std::array<float, 2>& anchor : level.anchors) {
      anchor = {sizes[0], sizes[1]};
      sizes = sizes.subspan(2);
    }
  }
  return true;
}

}  // namespace

void require_anchors(std::span<const float> sizes, DenseHead& head) {
  if (!share_out_anchors(sizes, head))
    fail("`anchors` has {} numbers, and the model's {} levels take {}", sizes.size(), head.levels.size(),
         numbers_wanted(head));
  head.anchors_are_assumed = false;
}

bool find_anchors(const graph::Graph& graph, DenseHead& head) {
  if (share_out_anchors(stated_anchors(graph), head)) return true;
  // RetinaFace's priors are a part of its design, while training a YOLO fits anchors to the data.
  head.anchors_are_assumed = head.coding != BoxCoding::priors;
  return head.levels[0].stride_x == 8 && share_out_anchors(stock_for(graph, head), head);
}

}  // namespace thimble::inspect
