// `thimble plan` for a terminal. The summary comes last, where it stays on the screen.
#include <algorithm>

#include "base/byte_size.h"
#include "cli/common/layer_types.h"
#include "cli/plan/output.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

using tasks::Forecast;

constexpr auto kRight = report::Align::kRight;
constexpr std::size_t kHoldersShown = 5;

std::string percent(double part, double whole) { return whole > 0 ? format("{:.1f}%", 100 * part / whole) : ""; }

std::string band_of(const engine::LayerReport& layer) {
  return layer.is_banded && layer.steps > 1 ? format("{} of {}", layer.band_rows, layer.rows) : "whole";
}

std::string weights_of(const engine::LayerReport& layer) {
  if (layer.read_bytes > 0) return format("{} read", format_byte_size(layer.read_bytes));
  return layer.weight_bytes > 0 ? format_byte_size(layer.weight_bytes) : "";
}

std::string sharing_of(const Forecast& plan) {
  if (plan.read_bytes > 0)
    return format("the rest is streamed: {} are read from the file for each frame", format_byte_size(plan.read_bytes));
  if (plan.shared_weight_bytes == 0) return "private, unless the model is packed";
  return format("{} of them shared between processes", format_byte_size(plan.shared_weight_bytes));
}

report::Table peak_table(const PlanView& view) {
  report::Table table({{""}, {"", kRight}, {""}});
  for (const PeakPart& part : peak_parts(view)) table.add_row({part.name, format_byte_size(part.bytes), part.content});
  table.add_row({"peak", format_byte_size(view.plan.predicted_peak_bytes),
                 view.plan.is_on_gpu ? "on the GPU, for one picture at a time" : "of the whole process, as expected"});
  return table;
}

// It has no bands, and no model of its time.
report::Table gpu_layer_table(const Forecast& plan) {
  report::Table table(
      {{"#", kRight}, {"Operators"}, {"Algorithm"}, {"Types"}, {"Live", kRight}, {"Weights", kRight}, {"Layer"}});
  for (const engine::LayerReport& layer : plan.layers) {
    table.add_row({std::to_string(table.rows().size()), layer.operators, layer.algorithm, layer.types,
                   format_byte_size(layer.live_bytes), weights_of(layer), layer.name});
  }
  return table;
}

std::string budget_hints(const PlanView& view) {
  std::string text =
      format("The smallest budget that works is {}", budget::as_flag_value(view.plan.smallest_budget_bytes));
  if (view.plan.is_on_gpu) return format("{}. {}\n", text, beyond_the_peak(view.plan));
  if (view.plan.tradeoffs.size() < 2 || view.plan.modelled_ns <= 0) return text + ".\n";
  const auto relative = [&](const Forecast::Tradeoff& other) { return other.modelled_ns / view.plan.modelled_ns; };
  return text + format(", at {:.2f} of this plan's modelled time. The fastest plan needs {}, at {:.2f}.\n",
                       relative(view.plan.tradeoffs.front()),
                       budget::as_flag_value(view.plan.tradeoffs.back().budget_bytes),
                       relative(view.plan.tradeoffs.back()));
}

}  // namespace

std::vector<PeakPart> peak_parts(const PlanView& view) {
  const Forecast& plan = view.plan;
  if (plan.is_on_gpu) {
    return {{"tables", plan.code_bytes, "biases, and where the kernels find their inputs"},
            {"weights", plan.weight_bytes, "one copy for all workers"},
            {"arena", plan.arena_bytes, "whole tensors in use; a batch takes one for each picture"}};
  }
  const bool decodes = view.command != "run";
  return {
      {"code", plan.code_bytes, "the program and its libraries, the graph, stacks"},
      {"weights", plan.weight_bytes, sharing_of(plan)},
      {"arena", plan.arena_bytes, format("rows in use, and {} of workspace", format_byte_size(plan.workspace_bytes))},
      {decodes ? "decoding" : "inputs", plan.buffer_bytes,
       decodes ? "the picture's rows and the results" : "input tensors"}};
}

std::string plan_conditions(const PlanView& view) {
  std::string shapes;
  for (const graph::Shape& shape : view.plan.input_shapes) shapes += format("{}, ", shape.to_string());
  const std::string threads = view.plan.is_on_gpu ? "" : report::count_of(view.plan.threads, "thread") + ", ";
  return format("thimble {}: {}{}{}, {}{}", view.command, shapes, threads, view.plan.target,
                view.precision == Precision::half ? "half precision, " : "",
                view.budget_bytes > 0 ? format("budget {}", format_byte_size(view.budget_bytes)) : "no budget");
}

std::string types_summary(const Forecast& plan) {
  return plan.layers.empty() ? "" : format("Types: {}.", types_in_use(plan));
}

std::string fullest_moment(const Forecast& plan) {
  if (plan.timeline.empty()) return "";
  const Forecast::Moment& peak = plan.timeline[plan.peak_moment];
  const engine::LayerReport& layer = plan.layers[peak.layer];
  return format(
      "The arena is fullest in step {} of {}, at \"{}\" ({}), with {} in use:", report::grouped(plan.peak_moment + 1),
      report::grouped(plan.timeline.size()), layer.name, layer.operators, format_byte_size(peak.live_bytes));
}

report::Table holder_table(const Forecast& plan) {
  report::Table table({{"Held", kRight}, {"Tensor"}});
  std::size_t rest = 0;
  for (std::size_t i = 0; i < plan.holders.size(); ++i) {
    const Forecast::Holder& holder = plan.holders[i];
    if (i < kHoldersShown) {
      table.add_row({format_byte_size(holder.bytes), holder.tensor});
    } else {
      rest += holder.bytes;
    }
  }
  if (rest > 0) table.add_row({format_byte_size(rest), format("({} more)", plan.holders.size() - kHoldersShown)});
  if (plan.workspace_bytes > 0) table.add_row({format_byte_size(plan.workspace_bytes), "(the threads' workspace)"});
  return table;
}

std::string beyond_the_peak(const Forecast& plan) {
  if (!plan.is_on_gpu) return "";
  return format("The driver's context, of at most {}, and the host's memory are outside the budget.",
                format_byte_size(plan.context_bytes));
}

std::string_view layer_columns_explained(const Forecast& plan) {
  if (plan.is_on_gpu) return "Live: the most in the arena while the layer runs. A layer on the CPU costs two copies.";
  return "Band: rows made in a step. Live: the most in the arena while the layer runs. Time: modelled, not measured.";
}

report::Table layer_table(const Forecast& plan) {
  if (plan.is_on_gpu) return gpu_layer_table(plan);
  report::Table table({{"#", kRight},
                       {"Operators"},
                       {"Algorithm"},
                       {"Types"},
                       {"Band", kRight},
                       {"Live", kRight},
                       {"Weights", kRight},
                       {"Time", kRight},
                       {"Layer"}});
  double total_ns = 0;
  for (const engine::LayerReport& layer : plan.layers) total_ns += layer.modelled_ns;
  for (const engine::LayerReport& layer : plan.layers) {
    table.add_row({std::to_string(table.rows().size()), layer.operators, layer.algorithm, layer.types, band_of(layer),
                   format_byte_size(layer.live_bytes), weights_of(layer), percent(layer.modelled_ns, total_ns),
                   layer.name});
  }
  return table;
}

std::string plan_text(const PlanView& view) {
  std::string text = format("{}{}\n{}\n\n", layer_table(view.plan).text(), layer_columns_explained(view.plan),
                            types_summary(view.plan));
  if (!view.plan.timeline.empty()) {
    text += format("{}\n{}\n", report::printable(fullest_moment(view.plan)), holder_table(view.plan).text(2));
  }
  return text + format("{} in {}\n{}\n{}", report::printable(view.model), plan_conditions(view),
                       peak_table(view).text(2), budget_hints(view));
}

}  // namespace thimble::cli
