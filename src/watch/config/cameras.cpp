// The entries under `cameras`.
#include <unistd.h>

#include <cctype>
#include <cmath>

#include "base/error.h"
#include "base/paths.h"
#include "inspect/metadata.h"
#include "media/source_kind.h"
#include "watch/config/values.h"

namespace thimble::watch {
namespace {

constexpr std::size_t kMostShapes = 32;
constexpr std::size_t kMostCorners = 64;
constexpr int kUsualMostBoxes = 48;

std::vector<Point> points_of(const Setting& setting, std::size_t least, std::size_t most) {
  const std::vector<double> numbers = setting.numbers(-1e9, 1e9);
  if (numbers.size() % 2 != 0 || numbers.size() < 2 * least || numbers.size() > 2 * most)
    setting.refuse(least == most ? "must be two points, as in [[0.1, 0.5], [0.9, 0.5]]"
                                 : format("must be from {} to {} points, as in [[0, 0.4], [1, 0.4], [1, 1], [0, 1]]",
                                          least, most));
  std::vector<Point> points;
  for (std::size_t i = 0; i < numbers.size(); i += 2) {
    if (std::min(numbers[i], numbers[i + 1]) < 0 || std::max(numbers[i], numbers[i + 1]) > 1)
      setting.refuse("must be in fractions of the picture, from 0 to 1, and not in pixels");
    points.push_back({static_cast<float>(numbers[i]), static_cast<float>(numbers[i + 1])});
  }
  return points;
}

Polygon polygon_of(const Setting& setting) {
  Polygon polygon{points_of(setting, 3, kMostCorners)};
  const Point first = polygon.corners[0];
  for (std::size_t i = 2; i < polygon.corners.size(); ++i) {
    const Point a = polygon.corners[i - 1];
    const Point b = polygon.corners[i];
    if (std::abs((a.x - first.x) * (b.y - first.y) - (a.y - first.y) * (b.x - first.x)) > 1e-6F) return polygon;
  }
  setting.refuse("encloses nothing");
}

std::span<const Setting> named_shapes(const Setting* map) {
  if (map == nullptr || map->kind == media::YamlKind::absent) return {};
  if (map->kind != media::YamlKind::map) map->refuse("must hold lines of `name: points`");
  if (map->items.size() > kMostShapes) map->refuse(format("has more than {} entries", kMostShapes));
  return map->items;
}

Layout layout_of(const Setting& camera) {
  Layout layout;
  for (const Setting& zone : named_shapes(camera.find("zones"))) {
    const bool has_keys = zone.kind == media::YamlKind::map;
    if (has_keys) zone.require_keys("area wait");
    layout.zones.push_back({name_of(zone), polygon_of(has_keys ? required(zone, "area") : zone)});
    if (const Setting* wait = zone.find("wait"))
      layout.zones.back().wait_seconds = wait->number(Movement::kStillSeconds, 86400);
  }
  for (const Setting& line : named_shapes(camera.find("lines"))) {
    const std::vector<Point> ends = points_of(line, 2, 2);
    if (ends[0].x == ends[1].x && ends[0].y == ends[1].y) line.refuse("has no length");
    layout.lines.push_back({name_of(line), ends[0], ends[1]});
  }
  for (const Setting& mask : named_shapes(camera.find("masks"))) layout.masks.push_back(polygon_of(mask));
  if (const Setting* approach = camera.find("approach"))
    layout.approach = static_cast<Approach>(approach->choice(kApproachNames));
  return layout;
}

std::optional<streams::MotionOptions> motion_of(const Setting* motion) {
  streams::MotionOptions options;
  if (motion == nullptr) return options;
  if (motion->kind == media::YamlKind::scalar) return motion->flag() ? std::optional(options) : std::nullopt;
  motion->require_keys("sensitivity heartbeat");
  if (const Setting* value = motion->find("sensitivity")) options.sensitivity = static_cast<float>(value->number(0, 1));
  if (const Setting* value = motion->find("heartbeat")) options.heartbeat_seconds = value->number(0.1, 3600);
  return options;
}

void read_model_key(const Setting& item, const Values& values, ModelConfig& model, NarratorOptions& narration) {
  tasks::DetectOptions& detect = model.options.detect;
  const std::string& key = item.key;
  if (key == "model") model.detector = values.readable_path(item);
  if (key == "reader") model.reader = values.readable_path(item);
  if (key == "confidence") detect.confidence = static_cast<float>(item.number(0, 1));
  if (key == "iou") detect.nms.iou_threshold = static_cast<float>(item.number(0, 1));
  if (key == "labels") detect.labels = inspect::read_labels_file(values.path(item));
  if (key == "preprocess") detect.picture.preset = inspect::kPresetNames[item.choice(inspect::kPresetNames)];
  if (key == "pattern") model.options.text.pattern = tasks::PlatePattern(item.text());
  if (key == "text_confidence") narration.least_text_confidence = static_cast<float>(item.number(0, 1));
  if (key == "unread_after") narration.unread_seconds = item.number(Movement::kStillSeconds, 60);
  if (key == "head") {
    const bool is_file = lower_case_extension(item.text()) == "yaml" || lower_case_extension(item.text()) == "yml";
    detect.head = inspect::parse_head_choice(is_file ? values.path(item) : item.text());
  }
  if (key == "imgsz") {
    const std::vector<double> sides = item.numbers(1, inspect::kMostInputSide);
    if (sides.empty() || sides.size() > 2) item.refuse("must be one side, or [height, width]");
    detect.picture.input_size = {static_cast<int>(sides.back()), static_cast<int>(sides.front())};
  }
  for (const Setting& wanted : key == "classes" ? item.list() : std::span<const Setting>()) {
    if (wanted.text().find_first_not_of("0123456789") == std::string::npos) {
      detect.classes.push_back(wanted.whole_number(0, 1'000'000));
    } else {
      detect.class_names.push_back(wanted.text());
    }
  }
}

ModelConfig model_of(const Setting& camera, const Values& values, NarratorOptions& narration) {
  const Setting* plates = camera.find("plates");
  const Setting* detect = camera.find("detect");
  if ((plates == nullptr) == (detect == nullptr)) camera.refuse("needs either `plates: {}` or `detect: {model: FILE}`");
  const Setting& own = plates != nullptr ? *plates : *detect;
  constexpr std::string_view kCommonKeys = "model confidence iou classes labels imgsz head preprocess";
  own.require_keys(plates != nullptr ? format("{} reader pattern text_confidence unread_after", kCommonKeys)
                                     : std::string(kCommonKeys));
  if (plates == nullptr) required(own, "model");
  narration.reads_plates = plates != nullptr;
  ModelConfig model{.line = own.line, .fingerprint = own.key + fingerprint_of(own, "text_confidence unread_after")};
  model.options.detect.nms.max_detections = kUsualMostBoxes;
  // An unread mark tells nothing until it has moved as a vehicle does, so it needs less of a score than in a picture.
  model.options.least_unread_weight = 0.4F;
  for (const Setting& item : own.items) blaming(item, [&] { read_model_key(item, values, model, narration); });
  return model;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    encoded += byte < 0x80 && std::isalnum(byte) != 0 ? std::string(1, c) : format("%{:02X}", byte);
  }
  return encoded;
}

std::string source_of(const Setting& source, const Setting& camera, Values& values) {
  std::string address = values.secret(source);
  const Setting* user = camera.find("user");
  const Setting* password = camera.find("password");
  const std::size_t scheme = address.find("://");
  if (user != nullptr || password != nullptr) {
    if (scheme == std::string::npos || address.find('@') < address.find('/', scheme + 3))
      source.refuse("must be an address with no user of its own, since `user` and `password` are given");
    address.insert(scheme + 3, format("{}:{}@", percent_encoded(values.secret(required(camera, "user"))),
                                      percent_encoded(values.secret(required(camera, "password")))));
  }
  if (media::is_camera_address(address) || address == "-") return address;
  if (scheme != std::string::npos || address.empty()) source.refuse("is no file, and no kind of address that is read");
  address = values.resolve(address);
  if (access(address.c_str(), R_OK) != 0)
    source.refuse(format("names {}, which cannot be read", quotable(source, address)));
  return address;
}

}  // namespace

CameraConfig parse_camera(const Setting& camera, Values& values) {
  camera.require_keys(
      "source read_source user password ca_file transport timeout stride poll hwaccel decoder color_matrix color_range "
      "plates detect zones lines masks approach motion");
  CameraConfig config{name_of(camera), source_of(required(camera, "source"), camera, values)};
  streams::VideoOptions& video = config.video;
  for (const Setting& item : camera.items) {
    if (item.key == "ca_file") video.ca_file = values.readable_path(item);
    if (item.key == "transport") video.transport = streams::kTransports[item.choice(streams::kTransports)];
    if (item.key == "timeout")
      video.timeout_seconds = item.number(streams::kLeastTimeoutSeconds, streams::kMostTimeoutSeconds);
    if (item.key == "poll") video.poll_seconds = item.number(streams::kLeastPollSeconds, streams::kMostTimeoutSeconds);
    if (item.key == "stride") video.stride = item.whole_number(1, 1000);
    if (item.key == "hwaccel") video.hardware = streams::kHardwareDecoders[item.choice(streams::kHardwareDecoders)];
    for (const Setting& name : item.key == "decoder" ? item.list() : std::span<const Setting>())
      video.decoder += (video.decoder.empty() ? "" : ",") + name.text();
    if (item.key == "color_matrix")
      video.colour_matrix = streams::kColourMatrices[item.choice(streams::kColourMatrices)];
    if (item.key == "color_range") video.colour_range = streams::kColourRanges[item.choice(streams::kColourRanges)];
  }
  if (const Setting* large = camera.find("read_source")) {
    config.read_source = source_of(*large, camera, values);
    if (!media::is_live_source(config.source) || config.read_source.find("://") == std::string::npos)
      large->refuse("must be an address, beside a `source` that is a camera");
  }
  config.model = model_of(camera, values, config.narration);
  config.layout = layout_of(camera);
  config.motion = motion_of(camera.find("motion"));
  return config;
}

}  // namespace thimble::watch
