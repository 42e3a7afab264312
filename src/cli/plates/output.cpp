#include "cli/plates/output.h"

#include "base/format.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

void write_place(report::JsonWriter& json, const tasks::Sighting& plate) {
  json.key("score").fixed(plate.score, 4).key("box").begin_array();
  for (const float edge : {plate.box.x1, plate.box.y1, plate.box.x2, plate.box.y2}) json.fixed(edge, 1);
  json.end_array();
}

void write_text(report::JsonWriter& json, const tasks::PlateText& plate) {
  json.field("text", plate.text).key("text_confidence").fixed(plate.confidence, 4);
}

std::string shown(const tasks::PlateText& plate) {
  return plate.text.empty() ? "(unread)" : report::printable(plate.text);
}

}  // namespace

std::string plates_as_json(const PlatesResult& result) {
  std::string line;
  report::JsonWriter json(line);
  json.begin_object().field("source", result.source).field("frame", result.frame);
  json.field("width", result.size.width).field("height", result.size.height).key("detections").begin_array();
  for (const tasks::Sighting& plate : result.plates) {
    json.begin_object().field("class", 0).field("label", "plate");
    write_place(json, plate);
    write_text(json, plate.reading);
    json.end_object();
  }
  json.end_array().end_object();
  return line + '\n';
}

std::string plates_as_table(const PlatesResult& result) {
  std::string heading =
      format("{}  {}x{}  {}\n", report::printable(result.source), result.size.width, result.size.height,
             result.plates.empty() ? "no plates" : report::count_of(result.plates.size(), "plate"));
  if (result.plates.empty()) return heading;
  std::vector<report::Column> columns{{"text"}};
  for (const char* name : {"confidence", "score", "x1", "y1", "x2", "y2"})
    columns.push_back({name, report::Align::kRight});
  report::Table table(std::move(columns));
  for (const auto& [box, score, reading] : result.plates) {
    report::Table::Row row{shown(reading), format("{:.2f}", reading.confidence), format("{:.2f}", score)};
    for (const float edge : {box.x1, box.y1, box.x2, box.y2}) row.push_back(format("{:.0f}", edge));
    table.add_row(std::move(row));
  }
  return heading + table.text(2);
}

std::string vehicle_as_json(const VehicleEvent& event) {
  const streams::Vehicle& vehicle = event.vehicle;
  std::string line;
  report::JsonWriter json(line);
  json.begin_object().field("source", event.source).field("vehicle", vehicle.number);
  write_text(json, vehicle.plate);
  if (!event.time.empty()) json.field("time", event.time);
  json.key("first_seen").fixed(vehicle.first_seen.seconds, 3).key("last_seen").fixed(vehicle.last_seen.seconds, 3);
  json.field("sightings", vehicle.sightings).field("frame", vehicle.best_seen.frame);
  write_place(json, vehicle.best);
  if (!event.crop_path.empty()) json.field("crop", event.crop_path);
  json.end_object();
  return line + '\n';
}

std::string vehicle_as_line(const VehicleEvent& event) {
  const streams::Vehicle& vehicle = event.vehicle;
  const std::string when = event.time.empty()
                               ? format("{:.1f} to {:.1f} s", vehicle.first_seen.seconds, vehicle.last_seen.seconds)
                               : event.time;
  return format("{}  vehicle {}  {}  confidence {:.2f}  {}\n", report::printable(event.source), vehicle.number,
                shown(vehicle.plate), vehicle.plate.confidence, when);
}

}  // namespace thimble::cli
