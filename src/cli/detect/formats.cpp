#include "cli/detect/formats.h"

#include <algorithm>
#include <charconv>

#include "base/format.h"
#include "media/labels.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

constexpr std::size_t kRowsPerTable = 100;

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
      print_text(table_of(result.detections.subspan(first, std::min(kRowsPerTable, count - first))));
    }
  }

 private:
  std::string table_of(std::span<const Detection> detections) const {
    std::vector<report::Column> columns{{"label"}};
    for (const char* heading : {"score", "x1", "y1", "x2", "y2"}) columns.push_back({heading, report::Align::kRight});
    report::Table table(std::move(columns));
    for (const Detection& found : detections) {
      report::Table::Row row{names_.name(found.class_index), format("{:.2f}", found.score)};
      for (const float edge : {found.x1, found.y1, found.x2, found.y2}) row.push_back(format("{:.0f}", edge));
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
      json.end_array().end_object();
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
  YoloFormat(bool with_scores, bool names_sources) : with_scores_(with_scores), names_sources_(names_sources) {}

  void add(const PictureResult& result, Print print_text) override {
    std::string text = names_sources_ ? format("# {}\n", title_of(result)) : "";
    const double width = result.size.width;
    const double height = result.size.height;
    for (const Detection& found : result.detections) {
      text += format("{} {:g} {:g} {:g} {:g}", found.class_index, (found.x1 + found.x2) / 2 / width,
                     (found.y1 + found.y2) / 2 / height, (found.x2 - found.x1) / width, (found.y2 - found.y1) / height);
      text += with_scores_ ? format(" {:g}\n", found.score) : "\n";
      print_if_long(text, print_text);
    }
    print_text(text);
  }

 private:
  bool with_scores_;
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
      json_.end_array().key("score").fixed(found.score, 5).end_object();
      print_if_long(text_, print_text);
    }
  }

  void finish(Print print_text) override {
    json_.end_array();
    print_text(text_ += '\n');
  }

 private:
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

std::unique_ptr<DetectionFormat> make_yolo_format(bool with_scores, bool names_sources) {
  return std::make_unique<YoloFormat>(with_scores, names_sources);
}

}  // namespace thimble::cli
