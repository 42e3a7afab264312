// The part of DetectTask that looks at a picture in tiles.
#include <optional>
#include <utility>

#include "base/error.h"
#include "tasks/detect.h"
#include "vision/pixel_aspect.h"

namespace thimble::tasks {
namespace {

vision::Letterbox as_shown(const PictureSource& source) {
  return vision::letterbox(source.size(), vision::shown_size(source.size(), source.pixel_aspect), vision::Fit::stretch);
}

}  // namespace

// Moves the boxes of the last look, which was at `part`, into the whole picture at its true proportions. Only there is
// a rotated box a rectangle.
void DetectTask::collect(std::span<const vision::Candidate> kept, const PictureSource& whole,
                         const vision::Covered& part, const vision::TileGrid& grid) {
  const vision::Letterbox box = letterbox_for({part.width, part.height}, whole.pixel_aspect);
  const vision::Letterbox shown = as_shown(whole);
  const auto x_of = [&](float x) {
    return static_cast<float>(((1.0 * x - box.left) / box.scale_x + part.left) * shown.scale_x);
  };
  const auto y_of = [&](float y) {
    return static_cast<float>(((1.0 * y - box.top) / box.scale_y + part.top) * shown.scale_y);
  };
  const auto across = static_cast<float>(shown.scale_x);
  const auto down = static_cast<float>(shown.scale_y);
  const auto left = static_cast<float>(part.left);
  const auto top = static_cast<float>(part.top);
  const vision::ExtraFields& fields = head_.extras();
  for (std::size_t index = 0; index < kept.size(); ++index) {
    const vision::Candidate& found = kept[index];
    const vision::Box seen = shapes_.box(index);
    const vision::Box bounds{seen.x1 + left, seen.y1 + top, seen.x2 + left, seen.y2 + top};
    const vision::Box clipped{bounds.x1 * across, bounds.y1 * down, bounds.x2 * across, bounds.y2 * down};
    const vision::Box upright{x_of(found.x1), y_of(found.y1), x_of(found.x2), y_of(found.y2)};
    const std::span<const float> extras = candidates_.extras_of(found);
    moved_extras_.assign(extras.begin(), extras.end());
    for (int point = 0; point < shapes_.key_point_count(); ++point) {
      float* position = &moved_extras_[static_cast<std::size_t>(point) * fields.per_point];
      position[0] = x_of(position[0]);
      position[1] = y_of(position[1]);
    }
    from_tiles_.add({fields.kind == vision::ExtraFields::Kind::angle ? upright : clipped, found.score,
                     found.class_index, vision::tile_prediction(boxes_from_tiles_++, grid.cuts(part, bounds))},
                    moved_extras_.data());
  }
}

std::span<const vision::Candidate> DetectTask::look_at_tiles(const PictureSource& source, float confidence, float iou) {
  if (source.rows != nullptr) fail("rows that can be read only once cannot be looked at in tiles");
  const vision::Size size = source.size();
  const vision::TileGrid grid(size, tile_side_);
  from_tiles_.clear();
  boxes_from_tiles_ = 0;
  collect(look_at(source, confidence, iou), source, {0, 0, size.width, size.height}, grid);

  // Pixels in memory and frames can be read in any order.
  const std::unique_ptr<RowSource> rows = source.full_rows();
  std::optional<vision::StripRows> strip;
  if (source.encoded != nullptr) strip.emplace(*rows, tile_side_);
  PictureTimes total = times();
  for (int index = 0; index < grid.count(); ++index) {
    const vision::Covered tile = grid.tile(index);
    vision::TileRows part(strip ? *strip : *rows, tile);
    collect(look_at({part, source.pixel_aspect}, confidence, iou), source, tile, grid);
    total = {total.input_ns + times().input_ns, total.network_ns + times().network_ns};
  }
  set_times(total);

  std::swap(candidates_, from_tiles_);
  const std::span<const vision::Candidate> merged =
      vision::merge_tiles(candidates_, {iou, asked_.nms.max_detections, asked_.nms.across_classes},
                          shapes_.kind() == vision::Shapes::Kind::angle);
  shapes_.describe(merged, as_shown(source), {});
  return merged;
}

}  // namespace thimble::tasks
