#include "cli/detect/formats.h"

#include <algorithm>
#include <charconv>

#include "base/format.h"
#include "media/labels.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"
#include "tasks/shapes_json.h"

namespace thimble::cli {
namespace {

using Kind = vision::Shapes::Kind;

constexpr std::size_t kRowsPerTable = 100;

bool has_track(const PictureResult& result, std::size_t index) {
  return !result.tracks.empty() && result.tracks[index] >= 0;
}

std::string title_of(const PictureResult& result) {
  const std::string source = report::printable(result.source);
  return result.frame ? format("{} frame {}", source, result.frame->number) : source;
}

class TableFormat final : public DetectionFormat {
 public:
  explicit TableFormat(const inspect::ClassNames& names) : names_(names) {}

  void add(const PictureResult& result, Print print_text) override {
    const std::size_t count = result.detections.size();
    print_text(format("{}{}  {}x{}  {}\n", is_first_ ? "" : "\n", title_of(result), result.size.width,
                      result.size.height, count == 0 ? "no objects" : report::count_of(count, "object")));
    is_first_ = false;
    for (std::size_t first = 0; first < count; first += kRowsPerTable) {
      print_text(table_of(result, first, std::min(first + kRowsPerTable, count)));
    }
  }

 private:
  std::string table_of(const PictureResult& result, std::size_t first, std::size_t end) const {
    std::vector<report::Column> columns{{"label"}};
    for (const char* heading : {"score", "x1", "y1", "x2", "y2"}) columns.push_back({heading, report::Align::kRight});
    if (!result.tracks.empty()) columns.push_back({"track", report::Align::kRight});
    report::Table table(std::move(columns));
    for (std::size_t index = first; index < end; ++index) {
      const Detection& found = result.detections[index];
      report::Table::Row row{names_.name(found.class_index), format("{:.2f}", found.score)};
      for (const float edge : {found.x1, found.y1, found.x2, found.y2}) row.push_back(format("{:.0f}", edge));
      if (!result.tracks.empty()) row.push_back(has_track(result, index) ? std::to_string(result.tracks[index]) : "-");
      table.add_row(std::move(row));
    }
    return table.text(2);
  }

  const inspect::ClassNames& names_;
  bool is_first_ = true;
};

class JsonlFormat final : public DetectionFormat {
 public:
  explicit JsonlFormat(const inspect::ClassNames& names) : names_(names) {}

  void add(const PictureResult& result, Print print_text) override {
    std::string text;
    report::JsonWriter json(text);
    json.begin_object().field("source", result.source).field("frame", result.frame ? result.frame->number : 0);
    if (result.frame) json.key("time").fixed(result.frame->seconds, 3);
    if (result.frame && result.frame->is_live) json.field("dropped", result.frame->dropped);
    json.field("width", result.size.width).field("height", result.size.height).key("detections").begin_array();
    for (const Detection& found : result.detections) {
      json.begin_object().field("class", found.class_index).field("label", names_.name(found.class_index));
      json.key("score").fixed(found.score, 4).key("box").begin_array();
      for (const float edge : {found.x1, found.y1, found.x2, found.y2}) json.fixed(edge, 1);
      json.end_array();
      const auto index = static_cast<std::size_t>(&found - result.detections.data());
      if (has_track(result, index)) json.field("track", result.tracks[index]);
      tasks::write_shapes(json, result.shapes, index, [&] { print_if_long(text, print_text); });
      json.end_object();
      print_if_long(text, print_text);
    }
    json.end_array().end_object();
    print_text(text += '\n');
  }

 private:
  const inspect::ClassNames& names_;
};

class YoloFormat final : public DetectionFormat {
 public:
  YoloFormat(YoloFields fields, bool names_sources) : fields_(fields), names_sources_(names_sources) {}

  void add(const PictureResult& result, Print print_text) override {
    std::string text = names_sources_ || result.frame ? format("# {}\n", title_of(result)) : "";
    const Kind kind = fields_.has_shape ? result.shapes.kind() : Kind::none;
    const auto add_point = [&](Point point) {
      text += format(" {:g} {:g}", 1.0 * point.x / result.size.width, 1.0 * point.y / result.size.height);
      print_if_long(text, print_text);
    };
    for (std::size_t index = 0; index < result.detections.size(); ++index) {
      const Detection& found = result.detections[index];
      text += std::to_string(found.class_index);
      if (kind == Kind::angle) {
        std::ranges::for_each(result.shapes.corners(index), add_point);
      } else if (kind == Kind::mask) {
        add_outline(result.shapes.mask(index), found, add_point);
      } else {
        add_point({(found.x1 + found.x2) / 2, (found.y1 + found.y2) / 2});
        add_point({found.x2 - found.x1, found.y2 - found.y1});
      }
      for (int point = 0; kind == Kind::key_points && point < result.shapes.key_point_count(); ++point) {
        const auto [x, y, score] = result.shapes.key_point(index, point);
        add_point({x, y});
        if (result.shapes.key_points_have_scores()) text += format(" {:g}", score);
      }
      if (fields_.has_score) text += format(" {:g}", found.score);
      text += result.tracks.empty() ? "\n" : format(" {}\n", result.tracks[index]);
    }
    print_text(text);
  }

 private:
  // A line needs a polygon, so an empty mask gets one without area.
  static void add_outline(vision::MaskMaker mask, const Detection& found, FunctionRef<void(Point)> add_point) {
    constexpr int kLeastCorners = 3;
    int corners = 0;
    mask.trace_outline([&](Point corner) {
      add_point(corner);
      ++corners;
    });
    for (; corners < kLeastCorners; ++corners) add_point({found.x1, found.y1});
  }

  YoloFields fields_;
  bool names_sources_;
};

// One array for the whole batch, as pycocotools reads it.
class CocoFormat final : public DetectionFormat {
 public:
  explicit CocoFormat(const inspect::ClassNames& names) : has_coco_classes_(names.are_coco()) { json_.begin_array(); }

  void add(const PictureResult& result, Print print_text) override {
    for (const Detection& found : result.detections) {
      json_.begin_object();
      write_image_id(result.stem);
      json_.field("category_id", has_coco_classes_ ? media::coco_category_id(found.class_index) : found.class_index);
      json_.key("bbox").begin_array();
      for (const float number : {found.x1, found.y1, found.x2 - found.x1, found.y2 - found.y1}) json_.fixed(number, 3);
      json_.end_array().key("score").fixed(found.score, 5);
      const auto index = static_cast<std::size_t>(&found - result.detections.data());
      if (has_track(result, index)) json_.field("track_id", result.tracks[index]);
      write_shapes(result.shapes, index, print_text);
      json_.end_object();
      print_if_long(text_, print_text);
    }
  }

  void finish(Print print_text) override {
    json_.end_array();
    print_text(text_ += '\n');
  }

 private:
  // COCO has no rotated boxes, but it has polygons.
  void write_shapes(const vision::PredictedShapes& shapes, std::size_t index, Print print_text) {
    if (shapes.kind() == Kind::mask)
      tasks::write_mask(json_.key("segmentation"), shapes, index, [&] { print_if_long(text_, print_text); });
    if (shapes.kind() == Kind::angle) {
      json_.key("segmentation").begin_array().begin_array();
      for (const auto [x, y] : shapes.corners(index)) json_.fixed(x, 3).fixed(y, 3);
      json_.end_array().end_array();
    }
    if (shapes.kind() != Kind::key_points) return;
    json_.key("keypoints").begin_array();
    for (int point = 0; point < shapes.key_point_count(); ++point) {
      const auto [x, y, score] = shapes.key_point(index, point);
      json_.fixed(x, 3).fixed(y, 3).fixed(score, 5);
    }
    json_.end_array();
  }

  void write_image_id(std::string_view stem) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(stem.begin(), stem.end(), number);
    if (end == stem.end() && error == std::errc()) {
      json_.field("image_id", number);
    } else {
      json_.field("image_id", stem);
    }
  }

  bool has_coco_classes_;
  std::string text_;
  report::JsonWriter json_{text_, 1};
};

}  // namespace

std::unique_ptr<DetectionFormat> make_table_format(const inspect::ClassNames& names) {
  return std::make_unique<TableFormat>(names);
}

std::unique_ptr<DetectionFormat> make_jsonl_format(const inspect::ClassNames& names) {
  return std::make_unique<JsonlFormat>(names);
}

std::unique_ptr<DetectionFormat> make_coco_format(const inspect::ClassNames& names) {
  return std::make_unique<CocoFormat>(names);
}

std::unique_ptr<DetectionFormat> make_yolo_format(YoloFields fields, bool names_sources) {
  return std::make_unique<YoloFormat>(fields, names_sources);
}

}  // namespace thimble::cli
