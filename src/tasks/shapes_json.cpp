#include "tasks/shapes_json.h"

namespace thimble::tasks {

void write_mask(report::JsonWriter& json, const vision::PredictedShapes& shapes, std::size_t object,
                FunctionRef<void()> between_runs) {
  const auto [width, height] = shapes.picture_size();
  json.begin_object().key("size").begin_array().value(height).value(width).end_array().key("counts").begin_array();
  shapes.mask(object).list_runs([&](std::uint32_t count) {
    json.value(count);
    between_runs();
  });
  json.end_array().end_object();
}

void write_shapes(report::JsonWriter& json, const vision::PredictedShapes& shapes, std::size_t object,
                  FunctionRef<void()> between_runs) {
  using Kind = vision::Shapes::Kind;
  if (shapes.kind() == Kind::mask) write_mask(json.key("mask"), shapes, object, between_runs);
  if (shapes.kind() == Kind::key_points) {
    json.key("keypoints").begin_array();
    for (int point = 0; point < shapes.key_point_count(); ++point) {
      const auto [x, y, score] = shapes.key_point(object, point);
      json.begin_array().fixed(x, 1).fixed(y, 1).fixed(score, 3).end_array();
    }
    json.end_array();
  }
  if (shapes.kind() == Kind::angle) {
    json.key("corners").begin_array();
    for (const auto [x, y] : shapes.corners(object)) json.begin_array().fixed(x, 1).fixed(y, 1).end_array();
    json.end_array();
  }
}

}  // namespace thimble::tasks
