// The part of DetectTask that looks at a picture in tiles.
#include <optional>
#include <utility>

#include "base/error.h"
#include "tasks/detect.h"

namespace thimble::tasks {

// Moves the boxes of the last look, which was at `part`, into the picture's pixels.
void DetectTask::collect(std::span<const vision::Candidate> kept, vision::Size size, const vision::Covered& part,
                         const vision::TileGrid& grid) {
  const vision::Letterbox box = letterbox_for(size);
  const auto x_of = [&](float x) { return static_cast<float>((1.0 * x - box.left) / box.scale_x + part.left); };
  const auto y_of = [&](float y) { return static_cast<float>((1.0 * y - box.top) / box.scale_y + part.top); };
  const auto left = static_cast<float>(part.left);
  const auto top = static_cast<float>(part.top);
  const vision::ExtraFields& fields = head_.extras();
  for (std::size_t index = 0; index < kept.size(); ++index) {
    const vision::Candidate& found = kept[index];
    const vision::Box seen = shapes_.box(index);
    const vision::Box bounds{seen.x1 + left, seen.y1 + top, seen.x2 + left, seen.y2 + top};
    const vision::Box upright{x_of(found.x1), y_of(found.y1), x_of(found.x2), y_of(found.y2)};
    const std::span<const float> extras = candidates_.extras_of(found);
    moved_extras_.assign(extras.begin(), extras.end());
    for (int point = 0; point < shapes_.key_point_count(); ++point) {
      float* position = &moved_extras_[static_cast<std::size_t>(point) * fields.per_point];
      position[0] = x_of(position[0]);
      position[1] = y_of(position[1]);
    }
    from_tiles_.add({fields.kind == vision::ExtraFields::Kind::angle ? upright : bounds, found.score, found.class_index,
                     vision::tile_prediction(boxes_from_tiles_++, grid.cuts(part, bounds))},
                    moved_extras_.data());
  }
}

std::span<const vision::Candidate> DetectTask::look_at_tiles(const PictureSource& source, float confidence, float iou) {
  if (source.rows != nullptr) fail("rows that can be read only once cannot be looked at in tiles");
  const vision::Size size = source.size();
  const vision::TileGrid grid(size, tile_side_);
  from_tiles_.clear();
  boxes_from_tiles_ = 0;
  collect(look_at(source, confidence, iou), size, {0, 0, size.width, size.height}, grid);

  // Pixels in memory and frames can be read in any order.
  const std::unique_ptr<RowSource> rows = source.full_rows();
  std::optional<vision::StripRows> strip;
  if (source.encoded != nullptr) strip.emplace(*rows, tile_side_);
  PictureTimes total = times();
  for (int index = 0; index < grid.count(); ++index) {
    const vision::Covered tile = grid.tile(index);
    vision::TileRows part(strip ? *strip : *rows, tile);
    collect(look_at(part, confidence, iou), {tile.width, tile.height}, tile, grid);
    total = {total.input_ns + times().input_ns, total.network_ns + times().network_ns};
  }
  set_times(total);

  std::swap(candidates_, from_tiles_);
  const std::span<const vision::Candidate> merged =
      vision::merge_tiles(candidates_, {iou, asked_.nms.max_detections, asked_.nms.across_classes},
                          shapes_.kind() == vision::Shapes::Kind::angle);
  shapes_.describe(merged, vision::letterbox(size, size, vision::Fit::stretch), {});
  return merged;
}

}  // namespace thimble::tasks
