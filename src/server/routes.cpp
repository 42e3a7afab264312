#include "server/routes.h"

#include <cmath>
#include <utility>

#include "base/paths.h"
#include "base/system_limits.h"
#include "report/json.h"
#include "report/text.h"
#include "server/page.h"

namespace thimble::server {
namespace {

constexpr std::string_view kCustomPrefix = "/v1/vision/custom/";
constexpr std::size_t kMostQuotedBytes = 100;

enum class Route { page, health, model_list, detection, custom, plates };

// Without the slashes that joining an address and a path by hand leaves over.
std::string_view tidied(std::string_view path) {
  while (path.starts_with("//")) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

Route route_of(std::string_view path) {
  path = tidied(path);
  if (path.empty()) return Route::page;
  if (path == "/health") return Route::health;
  if (path == "/v1/vision/detection") return Route::detection;
  if (path == "/v1/vision/alpr" || path == "/v1/image/alpr") return Route::plates;
  if (path == "/v1/vision/custom/list") return Route::model_list;
  if (path.starts_with(kCustomPrefix)) return Route::custom;
  throw Refusal(Status::not_found,
                format("there is no route {}; objects are at /v1/vision/detection", path.substr(0, kMostQuotedBytes)));
}

// Nothing for plates. A client's name for a model is only ever compared with the names that the server has.
std::optional<std::size_t> detector_for(std::string_view path, const Catalogue& catalogue) {
  const Route route = route_of(path);
  if (route == Route::detection) return 0;
  if (route == Route::plates) {
    if (!catalogue.has_plates) throw Refusal(Status::not_found, "this server was started with --no-plates");
    return std::nullopt;
  }
  const std::string_view name = tidied(path).substr(kCustomPrefix.size());
  std::string names;
  for (std::size_t i = 0; i < catalogue.detectors.size(); ++i) {
    if (lower_case(catalogue.detectors[i].name) == lower_case(name)) return i;
    names += (i == 0 ? "" : ", ") + catalogue.detectors[i].name;
  }
  throw Refusal(Status::not_found,
                format("no model is called \"{}\"; the server has {}", name.substr(0, kMostQuotedBytes), names));
}

void write_model_names(report::JsonWriter& json, const Catalogue& catalogue) {
  json.key("models").begin_array();
  for (const Catalogue::Detector& detector : catalogue.detectors) json.value(detector.name);
  json.end_array();
}

Reply model_list(const Catalogue& catalogue) {
  Reply reply;
  report::JsonWriter json(reply.body);
  write_model_names(json.begin_object().field("success", true), catalogue);
  json.end_object();
  return reply;
}

void write_budget(report::JsonWriter& json, std::size_t bytes) {
  bytes > 0 ? json.key("budget_bytes").value(bytes) : json.key("budget_bytes").null();
}

void write_gpu(report::JsonWriter& json, const Service& service) {
  const auto [use, tally] = service.gpu.total();
  if (use.is_empty()) {
    json.null();
    return;
  }
  json.begin_object().field("name", use.name()).field("weight_bytes", use.weight_bytes());
  json.field("arena_bytes", use.arena_bytes()).field("context_bytes", use.context_bytes());
  write_budget(json, service.gpu_budget_bytes);
  json.field("batches", tally.batches).field("batched_requests", tally.pictures).end_object();
}

Reply health(const Service& service) {
  const ResidentSet resident = resident_set();
  Reply reply;
  report::JsonWriter json(reply.body);
  json.begin_object().field("success", true).field("status", "ok").field("version", THIMBLE_VERSION);
  write_model_names(json, service.catalogue);
  json.field("plates", service.catalogue.has_plates).field("needs_api_key", !service.options.api_key.empty());
  json.field("workers", service.options.workers).field("waiting", service.queue.waiting());
  json.field("answered", service.journal.answered()).field("refused", service.journal.refused());
  json.field("rss_bytes", resident.current_bytes).field("peak_rss_bytes", resident.peak_bytes);
  write_budget(json, service.budget_bytes);
  write_gpu(json.key("gpu"), service);
  json.end_object();
  return reply;
}

void write_box(report::JsonWriter& json, const Detection& box) {
  json.field("x_min", std::lround(box.x1)).field("y_min", std::lround(box.y1));
  json.field("x_max", std::lround(box.x2)).field("y_max", std::lround(box.y2));
}

long milliseconds(Clock::duration time) {
  return static_cast<long>(std::chrono::round<std::chrono::milliseconds>(time).count());
}

}  // namespace

Reply refusal_reply(Status status, std::string_view reason) {
  Reply reply{status};
  report::JsonWriter json(reply.body);
  json.begin_object().field("success", false).field("error", reason).field("code", static_cast<int>(status));
  json.end_object();
  return reply;
}

Reply finished_reply(const Job& job, const Catalogue& catalogue) {
  Reply reply;
  report::JsonWriter json(reply.body);
  json.begin_object().field("success", true).key("predictions").begin_array();
  std::size_t count = 0;
  for (const Found& found : job.found) {
    // Clients act on a plate's text, so one without any, or with a doubtful one, is left out.
    if (!job.detector && (found.plate.empty() || found.plate_confidence < catalogue.least_text_confidence)) continue;
    ++count;
    json.begin_object();
    if (job.detector) {
      json.field("label", catalogue.detectors[*job.detector].label(found.detection.class_index));
    } else {
      json.field("label", "Plate: " + found.plate).field("plate", found.plate);
      json.key("text_confidence").fixed(found.plate_confidence, 4);
    }
    write_box(json.key("confidence").fixed(found.detection.score, 4), found.detection);
    if (!found.shapes.empty()) reply.body.append(",").append(found.shapes);
    json.end_object();
  }
  json.end_array().field("count", count);
  if (job.shapes_left_out > 0) json.field("shapes_left_out", job.shapes_left_out);
  json.field("message", "Found " + report::count_of(count, job.detector ? "object" : "plate"));
  json.field("width", job.size.width).field("height", job.size.height);
  json.field("inferenceMs", milliseconds(job.working_time));
  json.field("processMs", milliseconds(Clock::now() - job.queued_at)).end_object();
  return reply;
}

std::optional<Reply> reply_at_once(const RequestHead& head, const Service& service) {
  const Route route = route_of(head.path);
  const bool is_post = head.method == "POST";
  const bool is_get = head.method == "GET" || head.method == "HEAD";
  const bool takes_get = route == Route::page || route == Route::health || route == Route::model_list;
  const bool takes_post = route != Route::page && route != Route::health;
  if (!(is_post && takes_post) && !(is_get && takes_get)) {
    const char* methods = takes_get ? (takes_post ? "GET, HEAD, POST" : "GET, HEAD") : "POST";
    Reply reply = refusal_reply(Status::wrong_method, format("this route takes only {}", methods));
    reply.allowed_methods = methods;
    return reply;
  }
  if (route == Route::page) return Reply{.body = kPage, .content_type = "text/html; charset=utf-8"};
  if (route == Route::health) return health(service);
  if (route == Route::model_list) return model_list(service.catalogue);
  return std::nullopt;
}

Upload::Upload(const RequestHead& head, Service& service, JobPtr job)
    : options_(service.options),
      job_(std::move(job)),
      form_(head.content_type, [this](std::string_view bytes) { job_->content->append(bytes); }),
      is_allowed_(options_.api_key.empty()) {
  if (!head.api_key.empty()) check_key(head.api_key);
  job_->detector = detector_for(head.path, service.catalogue);
  job_->confidence = parse_confidence(head.min_confidence);
  check_size(head.body_bytes.value_or(0));
  job_->content.emplace(service.space, head.body_bytes);
}

void Upload::feed(std::string_view bytes) {
  check_size(received_bytes_ += bytes.size());
  form_.feed(bytes);
}

JobPtr Upload::finish() {
  form_.finish();
  check_key(form_.api_key());
  if (const std::optional<float> confidence = parse_confidence(form_.min_confidence())) job_->confidence = confidence;
  return std::move(job_);
}

void Upload::check_size(std::uint64_t bytes) const {
  if (bytes <= options_.most_body_bytes) return;
  throw Refusal(Status::too_large, format("the request is larger than the server's --max-body of {}",
                                          format_byte_size(options_.most_body_bytes)));
}

void Upload::check_key(std::string_view offered) {
  is_allowed_ = is_allowed_ || is_right_key(offered, options_.api_key);
  if (is_allowed_) return;
  throw Refusal(Status::unauthorised, offered.empty()
                                          ? "the server needs an API key, as the field api_key or the header X-API-Key"
                                          : "the API key is wrong");
}

}  // namespace thimble::server
