#include "watch/page/views.h"

#include <algorithm>

#include "base/format.h"
#include "base/system_limits.h"
#include "report/json.h"

namespace thimble::watch {
namespace {

constexpr double kLongestTurnSeconds = 10;
constexpr int kFractionDecimals = 4;

void write_points(report::JsonWriter& json, std::span<const Point> points) {
  json.key("points").begin_array();
  for (const auto [x, y] : points)
    json.begin_array().fixed(x, kFractionDecimals).fixed(y, kFractionDecimals).end_array();
  json.end_array().end_object();
}

void add_heading(std::string& text, std::string_view name, std::string_view help) {
  text += format("# HELP thimble_{0} {1}\n# TYPE thimble_{0} {2}\n", name, help,
                 name.ends_with("_total") ? "counter" : "gauge");
}

}  // namespace

std::string layout_as_json(const Layout& layout) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_array();
  for (const Zone& zone : layout.zones)
    write_points(json.begin_object().field("kind", "zones").field("name", zone.name), zone.area.corners);
  for (const Line& line : layout.lines)
    write_points(json.begin_object().field("kind", "lines").field("name", line.name), std::array{line.from, line.to});
  for (const Polygon& mask : layout.masks)
    write_points(json.begin_object().field("kind", "masks").field("name", ""), mask.corners);
  json.end_array();
  return text;
}

std::string subjects_as_json(std::span<const Subject> subjects, vision::Size frame,
                             FunctionRef<std::string(int)> label) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_array();
  for (const Subject& subject : subjects) {
    if (!subject.is_in_view) continue;
    const vision::Box& box = subject.seen.box;
    json.begin_object().field("label", label(subject.seen.class_index)).field("text", subject.plate.text);
    json.field("motion", kMotionNames[static_cast<std::size_t>(subject.movement.motion())]);
    json.key("pixels").fixed(box.width() * static_cast<float>(frame.width), 0).key("box").begin_array();
    for (const float edge : {box.x1, box.y1, box.x2, box.y2}) json.fixed(edge, kFractionDecimals);
    json.end_array().end_object();
  }
  json.end_array();
  return text;
}

std::string status_as_json(Board& board, const PostOffice& post) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().field("has_record", post.record() != nullptr).key("events").begin_array();
  for (const std::string_view name : kEventNames) json.value(name);
  json.end_array().key("problems").begin_array();
  for (const auto& outbox : post.outboxes()) {
    if (const std::string problem = outbox->tally().problem; !problem.empty())
      json.value(format("{}: {}", outbox->name(), problem));
  }
  const std::lock_guard lock(board.mutex);
  if (!board.list_problem.empty()) json.value(board.list_problem);
  json.end_array().key("cameras").begin_array();
  for (const CameraStatus& camera : board.cameras) {
    json.begin_object()
        .field("name", camera.name)
        .field("online", camera.is_online)
        .field("lagging", camera.is_lagging);
    text += format(R"(,"layout":{},"subjects":{})", camera.layout_json, camera.view_jpeg ? camera.subjects_json : "[]");
    json.end_object();
  }
  json.end_array().end_object();
  return text;
}

// Names are plain, so they need no escapes.
std::string metrics_text(Board& board, const PostOffice& post) {
  std::string text;
  const auto for_outputs = [&](std::string_view name, std::string_view help, auto value_of) {
    add_heading(text, name, help);
    for (const auto& outbox : post.outboxes())
      text += format("thimble_{}{{output=\"{}\"}} {}\n", name, outbox->name(), value_of(outbox->tally()));
  };
  using Tally = const Outbox::Tally&;
  for_outputs("output_up", "Whether the output works.", [](Tally tally) { return tally.problem.empty() ? 1 : 0; });
  for_outputs("output_sent_total", "Events delivered.", [](Tally tally) { return tally.sent; });
  for_outputs("output_failures_total", "Tries that failed.", [](Tally tally) { return tally.failures; });
  for_outputs("output_dropped_total", "Events given up.", [](Tally tally) { return tally.dropped; });
  for_outputs("output_queued", "Events waiting.", [](Tally tally) { return tally.queued; });
  add_heading(text, "resident_bytes", "The resident set of the process.");
  text += format("thimble_resident_bytes {}\n", resident_set().current_bytes);

  const std::lock_guard lock(board.mutex);
  const auto for_gpu = [&](std::string_view name, std::string_view help, std::uint64_t value) {
    if (board.gpu.is_empty()) return;
    add_heading(text, name, help);
    text += format("thimble_{} {}\n", name, value);
  };
  for_gpu("gpu_weight_bytes", "The weights on the GPU.", board.gpu.weight_bytes());
  for_gpu("gpu_arena_bytes", "All else that the networks have allocated there.", board.gpu.arena_bytes());
  for_gpu("gpu_context_bytes", "The most that its driver took to start.", board.gpu.context_bytes());
  for_gpu("gpu_batches_total", "Runs on the frames of several cameras.", board.batches.batches);
  for_gpu("gpu_batched_frames_total", "Frames in those runs.", board.batches.pictures);
  const auto for_cameras = [&](std::string_view name, std::string_view help, auto member) {
    add_heading(text, name, help);
    for (const CameraStatus& camera : board.cameras)
      text += format("thimble_{}{{camera=\"{}\"}} {}\n", name, camera.name, +(camera.*member));
  };
  for_cameras("camera_up", "Whether frames are coming.", &CameraStatus::is_online);
  for_cameras("frames_total", "Frames that reached the motion gate.", &CameraStatus::frames);
  for_cameras("frames_looked_at_total", "Frames that the network saw.", &CameraStatus::looks);
  for_cameras("frames_dropped_total", "Frames that came while the network was busy.", &CameraStatus::dropped);
  for_cameras("lag_seconds", "From the decoding of the last frame to its events.", &CameraStatus::lag_seconds);
  add_heading(text, "events_total", "Events told.");
  for (const CameraStatus& camera : board.cameras) {
    for (std::size_t kind = 0; kind < kEventNames.size(); ++kind)
      text += format("thimble_events_total{{camera=\"{}\",event=\"{}\"}} {}\n", camera.name, kEventNames[kind],
                     camera.events[kind]);
  }
  return text;
}

bool is_healthy(Board& board, const PostOffice& post) {
  if (std::ranges::any_of(post.outboxes(), [](const auto& outbox) { return !outbox->tally().problem.empty(); }))
    return false;
  const std::lock_guard lock(board.mutex);
  return board.list_problem.empty() && seconds_since(board.last_turn) < kLongestTurnSeconds &&
         std::ranges::all_of(
             board.cameras, [](const CameraStatus& camera) { return camera.is_online && !camera.is_lagging; });
}

}  // namespace thimble::watch
