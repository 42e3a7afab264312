#include "tasks/validate/shape_scorer.h"

#include <algorithm>
#include <utility>

#include "base/format.h"

namespace thimble::tasks {
namespace {

using Kind = vision::Shapes::Kind;

constexpr float kLeastLabelledScore = 0.5F;

const char* name_of(Kind kind) { return kind == Kind::mask ? "mask" : (kind == Kind::angle ? "corners" : "keypoints"); }

}  // namespace

void ShapeScorer::add(std::span<const Detection> found, const vision::PredictedShapes& predicted,
                      std::vector<vision::TrueBox> truth, std::span<const vision::TrueShape> shapes) {
  std::erase_if(truth, [&](const vision::TrueBox& each) {
    const bool lacks_shape = each.shape < 0 || !shapes[each.shape].has(kind_);
    without_shape_ += lacks_shape && !each.is_crowd ? 1 : 0;
    return lacks_shape;
  });
  if (without_shape_ > 0) return;
  // Someone who is too small to have been given key points can be neither found nor missed.
  const auto is_labelled = [](const KeyPoint& point) { return point.score > 0; };
  for (vision::TrueBox& each : truth)
    each.is_crowd |= kind_ == Kind::key_points && std::ranges::none_of(shapes[each.shape].key_points, is_labelled);

  std::optional<std::size_t> listed;
  vision::PixelRuns runs;
  tally_.add_picture(found, truth, [&](std::size_t object, const vision::TrueBox& each) {
    const vision::TrueShape& shape = shapes[each.shape];
    if (kind_ == Kind::key_points) return vision::key_point_similarity(predicted.key_points(object), shape, each.box);
    if (kind_ == Kind::angle) return vision::corner_overlap(predicted.corners(object), shape.polygons[0]);
    if (vision::shared_area(predicted.box(object), each.box) == 0) return 0.0;
    if (std::exchange(listed, object) != object) runs = vision::runs_of(predicted.stored_mask(object).counts);
    return vision::mask_overlap(runs, vision::runs_of(shape, predicted.picture_size()), each.is_crowd);
  });
}

std::optional<ShapeAccuracy> ShapeScorer::finish(std::vector<std::string>& warnings) {
  const std::vector<vision::ClassPrecision> classes = tally_.finish();
  if (without_shape_ > 0 || classes.empty()) {
    warnings.push_back(format("only boxes are scored, since not every label has its {}", name_of(kind_)));
    return std::nullopt;
  }
  ShapeAccuracy result{name_of(kind_)};
  for (const vision::ClassPrecision& each : classes) {
    result.map50 += each.at_half / static_cast<double>(classes.size());
    result.map50_95 += each.over_all / static_cast<double>(classes.size());
  }
  return result;
}

vision::TrueShape label_of(const vision::PredictedShapes& predicted, std::size_t object) {
  vision::TrueShape shape{.mask = predicted.stored_mask(object), .key_points = predicted.key_points(object)};
  for (KeyPoint& point : shape.key_points) point.score = point.score >= kLeastLabelledScore ? 1 : 0;
  if (predicted.kind() == Kind::angle) {
    const std::array<Point, 4> corners = predicted.corners(object);
    shape.polygons.emplace_back(corners.begin(), corners.end());
  }
  return shape;
}

}  // namespace thimble::tasks
