// `thimble plan --json`. Scripts depend on these keys: add to them, but never rename one.
#include "report/json.h"
#include "cli/common/layer_types.h"
#include "cli/common/model_options.h"
#include "cli/plan/output.h"

namespace thimble::cli {
namespace {

using report::JsonWriter;
using tasks::Forecast;

void write_time(JsonWriter& json, double nanoseconds) { json.key("modelled_ms").fixed(nanoseconds / 1e6, 4); }

void write_layer(JsonWriter& json, const engine::LayerReport& layer) {
  json.begin_object().field("name", layer.name).field("operators", layer.operators).field("algorithm", layer.algorithm);
  json.field("types", layer.types)
      .field("rows", layer.rows)
      .field("band_rows", layer.band_rows)
      .field("steps", layer.steps);
  json.field("tuned", layer.is_tuned).field("live_bytes", layer.live_bytes).field("weight_bytes", layer.weight_bytes);
  json.field("read_bytes", layer.read_bytes).key("multiply_adds").fixed(layer.multiply_adds, 0);
  write_time(json.field("left_to_cpu", layer.is_on_host), layer.modelled_ns);
  json.end_object();
}

void write_peak(JsonWriter& json, const Forecast& plan) {
  if (plan.timeline.empty()) {
    json.null();
    return;
  }
  const Forecast::Moment& peak = plan.timeline[plan.peak_moment];
  json.begin_object().field("step", plan.peak_moment).field("layer", peak.layer).field("live_bytes", peak.live_bytes);
  json.key("tensors").begin_array();
  for (const Forecast::Holder& holder : plan.holders) {
    json.begin_object().field("name", holder.tensor).field("bytes", holder.bytes).end_object();
  }
  json.end_array().end_object();
}

}  // namespace

std::string plan_json(const PlanView& view) {
  const Forecast& plan = view.plan;
  std::string out;
  JsonWriter json(out, 2);
  json.begin_object().field("model", view.model).field("command", view.command).field("target", plan.target);
  json.field("device", plan.is_on_gpu ? "cuda" : "cpu");
  if (plan.is_on_gpu) json.field("context_bytes", plan.context_bytes);
  write_types_in_use(json.field("precision", name_of(view.precision)), plan);
  json.field("threads", plan.threads).key("input_shapes").begin_array();
  for (const graph::Shape& shape : plan.input_shapes) {
    json.begin_array();
    for (const std::int64_t extent : shape) json.value(extent);
    json.end_array();
  }
  json.end_array().key("budget_bytes");
  view.budget_bytes > 0 ? json.value(view.budget_bytes) : json.null();
  json.field("predicted_peak_bytes", plan.predicted_peak_bytes).field("code_bytes", plan.code_bytes);
  json.field("weight_bytes", plan.weight_bytes)
      .field("arena_bytes", plan.arena_bytes)
      .field("buffer_bytes", plan.buffer_bytes);
  json.field("shared_weight_bytes", plan.shared_weight_bytes).field("workspace_bytes", plan.workspace_bytes);
  json.field("read_bytes", plan.read_bytes);
  json.field("smallest_budget_bytes", plan.smallest_budget_bytes).field("steps", plan.timeline.size());
  write_time(json, plan.modelled_ns);
  write_peak(json.key("peak"), plan);
  json.key("layers").begin_array();
  for (const engine::LayerReport& layer : plan.layers) write_layer(json, layer);
  json.end_array().key("tradeoffs").begin_array();
  for (const Forecast::Tradeoff& tradeoff : view.plan.tradeoffs) {
    write_time(json.begin_object().field("budget_bytes", tradeoff.budget_bytes), tradeoff.modelled_ns);
    json.end_object();
  }
  json.end_array().end_object();
  return out += '\n';
}

}  // namespace thimble::cli
