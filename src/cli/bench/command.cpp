#include "cli/bench/command.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "base/byte_size.h"
#include "base/format.h"
#include "base/system_limits.h"
#include "cli/bench/workload.h"
#include "cli/common/layer_types.h"
#include "cli/common/model_options.h"
#include "cli/thimble/edition.h"
#include "cli/thimble/static_twin.h"
#include "report/table.h"

namespace thimble::cli {
namespace {

constexpr int kWarmUps = 2;

struct BenchArguments {
  std::string model;
  std::string image;
  int runs = 20;
  bool as_json = false;
  bool profiles = false;
  tasks::Settings settings;
  tasks::DetectOptions detect;
};

struct Measurement {
  double first_result_ms = 0;
  double least_ms = 0;
  double median_ms = 0;
  double median_cpu_ms = 0;
  std::optional<double> median_gpu_ms;  // By its own clock, if the network runs on one.
  std::size_t context_bytes = 0;
  ResidentSet memory;
  engine::PlanReport plan;
  std::vector<double> layer_ms;  // The mean of each of the plan's layers; empty without --profile.
};

double now_ms(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) * 1e-6;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Reading the clock at every step costs time, so the profile has runs of its own.
std::vector<double> profile(Workload& workload, int runs) {
  workload.session().start_profile();
  for (int run = 0; run < runs; ++run) workload.run();
  std::vector<double> layer_ms;
  for (const double total_ns : workload.session().stage_ns()) layer_ms.push_back(total_ns / 1e6 / runs);
  return layer_ms;
}

Measurement measure(Workload& workload, const BenchArguments& arguments, double start_ms) {
  Measurement result;
  workload.run();
  result.first_result_ms = now_ms() - start_ms;
  workload.settle();
  for (int run = 0; run < kWarmUps; ++run) workload.run();

  std::vector<double> wall_ms(arguments.runs);
  std::vector<double> cpu_ms(arguments.runs);
  std::vector<double> gpu_ms;
  const tasks::Session& session = workload.session();
  for (int run = 0; run < arguments.runs; ++run) {
    const double cpu_before = now_ms(CLOCK_PROCESS_CPUTIME_ID);
    const double before = now_ms();
    workload.run();
    wall_ms[run] = now_ms() - before;
    cpu_ms[run] = now_ms(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
    if (session.is_on_device()) gpu_ms.push_back(session.engine().usage().device_ns / 1e6);
  }
  if (!gpu_ms.empty()) result.median_gpu_ms = median(std::move(gpu_ms));
  result.context_bytes = session.engine().usage().context_bytes;
  result.memory = resident_set();
  result.least_ms = std::ranges::min(wall_ms);
  result.median_ms = median(std::move(wall_ms));
  result.median_cpu_ms = median(std::move(cpu_ms));
  if (arguments.profiles) result.layer_ms = profile(workload, arguments.runs);
  result.plan = session.executable().report(session.option());
  return result;
}

// Counts the direct algorithm's operations, so Winograd can appear to exceed the processor's peak.
// A layer that a GPU has merged into another has no time of its own.
double gigaflops(double multiply_adds, double milliseconds) {
  return milliseconds > 0 ? 2 * multiply_adds / milliseconds / 1e6 : 0;
}

std::string as_json(const Workload& workload, const Measurement& result, int runs) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().field("engine", "thimble");
  json.key("latency_ms_min").fixed(result.least_ms, 3).key("latency_ms_median").fixed(result.median_ms, 3);
  json.key("first_result_ms").fixed(result.first_result_ms, 1);
  json.field("peak_rss_bytes", result.memory.peak_bytes).field("anon_bytes", result.memory.anonymous_bytes);
  json.key("cpu_ms_median").fixed(result.median_cpu_ms, 3);
  json.field("device", result.median_gpu_ms ? "cuda" : "cpu");
  if (result.median_gpu_ms)
    json.key("gpu_ms_median").fixed(*result.median_gpu_ms, 3).field("context_bytes", result.context_bytes);
  workload.write_result(json);
  json.field("runs", runs).field("threads", result.plan.threads).field("target", result.plan.target);
  json.field("arena_bytes", result.plan.arena_bytes).field("weight_bytes", result.plan.weight_bytes);
  write_types_in_use(json.field("read_bytes", result.plan.read_bytes), result.plan);
  if (!result.layer_ms.empty()) {
    json.key("layers").begin_array();
    for (std::size_t i = 0; i < result.layer_ms.size(); ++i) {
      const engine::LayerReport& layer = result.plan.layers[i];
      json.begin_object().field("name", layer.name).field("operators", layer.operators);
      json.field("algorithm", layer.algorithm).field("types", layer.types).key("ms").fixed(result.layer_ms[i], 4);
      json.key("gflops").fixed(gigaflops(layer.multiply_adds, result.layer_ms[i]), 1).end_object();
    }
    json.end_array();
  }
  json.end_object();
  return text + "\n";
}

std::string profile_table(const Measurement& result) {
  constexpr auto kRight = report::Align::kRight;
  report::Table table(
      {{"layer"}, {"operators"}, {"algorithm"}, {"types"}, {"ms", kRight}, {"share", kRight}, {"GFLOP/s", kRight}});
  const double total_ms = std::accumulate(result.layer_ms.begin(), result.layer_ms.end(), 0.0);
  const auto add_row = [&](const engine::LayerReport& layer, double ms) {
    table.add_row({layer.name, layer.operators, layer.algorithm, layer.types, format("{:.3f}", ms),
                   format("{:.1f}%", 100 * ms / total_ms),
                   layer.multiply_adds > 0 && ms > 0 ? format("{:.1f}", gigaflops(layer.multiply_adds, ms)) : ""});
  };
  engine::LayerReport total{.name = "total"};
  for (std::size_t i = 0; i < result.layer_ms.size(); ++i) {
    add_row(result.plan.layers[i], result.layer_ms[i]);
    total.multiply_adds += result.plan.layers[i].multiply_adds;
  }
  table.add_rule();
  add_row(total, total_ms);
  return table.text() + "\n";
}

std::string as_text(const Workload& workload, const Measurement& result, int runs) {
  report::Table table({{""}, {""}});
  table.add_row({"work", workload.description()});
  if (result.median_gpu_ms) {
    table.add_row({"device", result.plan.target});
  } else {
    table.add_row({"threads", format("{}, with {}", result.plan.threads, result.plan.target)});
  }
  table.add_row({"types", types_in_use(result.plan)});
  table.add_row(
      {"time", format("{:.2f} ms median, {:.2f} ms least, of {} runs", result.median_ms, result.least_ms, runs)});
  table.add_row({"processor time", format("{:.2f} ms median", result.median_cpu_ms)});
  table.add_row({"first result", format("{:.1f} ms after the start", result.first_result_ms)});
  const std::string peak = format_byte_size(result.memory.peak_bytes);
  const std::string held = format("weights of {} and an arena of {}", format_byte_size(result.plan.weight_bytes),
                                  format_byte_size(result.plan.arena_bytes));
  if (result.median_gpu_ms) {
    table.add_row({"GPU time", format("{:.2f} ms median", *result.median_gpu_ms)});
    table.add_row(
        {"GPU memory", format("{}, and a context of at most {}", held, format_byte_size(result.context_bytes))});
  }
  table.add_row({"peak RSS", result.median_gpu_ms ? peak : format("{}, with {}", peak, held)});
  return (result.layer_ms.empty() ? "" : profile_table(result)) + table.text();
}

int bench(BenchArguments& arguments) {
  restart_if_gpu_is_wanted(arguments.settings);
  restart_if_budget_is_tight(arguments.settings);
  // The kernel gives a process's start only to 10 ms. Its processor time so far covers exec and dynamic loading.
  const double start_ms = now_ms() - now_ms(CLOCK_PROCESS_CPUTIME_ID);
  const model::NetworkPtr network = model::load_network(arguments.model);
  const std::unique_ptr<Workload> workload =
      arguments.image.empty() ? make_tensor_workload(network, arguments.settings, arguments.detect)
                              : make_picture_workload(network, arguments.settings, arguments.detect, arguments.image);
  const Measurement result = measure(*workload, arguments, start_ms);
  print(arguments.as_json ? as_json(*workload, result, arguments.runs) : as_text(*workload, result, arguments.runs));
  return kSuccess;
}

}  // namespace

void define_bench(Command& command) {
  auto& arguments = command.keep<BenchArguments>();
  command.positional("MODEL", arguments.model, "An ONNX or .thimble file").required();
  command.option("--image", "FILE", arguments.image,
                 "Time this picture's decoded pixels to boxes, not tensor to tensor");
  command.option("--runs", "N", arguments.runs, "Timed runs, after three that warm up").range(1, 1e6);
  command.flag("--profile", arguments.profiles, "Also give each layer's time and GFLOP/s");
  command.flag("--json", arguments.as_json, "Print one line of JSON");
  command.option("--conf", "SCORE", arguments.detect.confidence, "With --image, keep boxes that score above this")
      .range(0, 1);
  add_resource_options(command, arguments.settings);
  add_input_size_option(command, arguments.detect.picture.input_size);
  add_head_option(command, arguments.detect.head);
  command.footer(
      "With --budget, a detector gets the plan that `thimble detect` would choose. The decoded picture, or the whole\n"
      "input and output tensors, then come on top of the budget.\n\n"
      "Examples:\n"
      "  thimble bench yolov5n.onnx --threads 1 --profile\n"
      "  thimble bench yolov5n.onnx --image street.jpg --budget 16M --json");
  command.action([&arguments] { return bench(arguments); });
}

}  // namespace thimble::cli
