#include "cli/common/run_stats.h"

#include <algorithm>

#include "base/byte_size.h"
#include "base/format.h"
#include "base/system_limits.h"
#include "cli/common/layer_types.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

std::string milliseconds(double ns) { return format("{:.2f} ms", ns / 1e6); }

std::string input_shapes_of(const graph::Graph& graph) {
  std::string text;
  for (const graph::Port& port : graph.inputs)
    text += format("{}{}", text.empty() ? "" : ", ", graph.tensor(port.tensor).shape.to_string());
  return text;
}

}  // namespace

void add_stats_option(Command& command, bool& wanted) {
  const OptionGroup group(command, "memory and speed");
  command.flag("--stats", wanted, "End with the time of each stage, and the types and memory used");
}

void RunStats::add_time(const char* stage, double ns) {
  auto found = std::ranges::find(stages_, stage, &Stage::name);
  if (found == stages_.end()) found = stages_.insert(found, {stage});
  found->total_ns += ns;
  ++found->count;
}

void RunStats::note_plan(const tasks::Session& session, int batch_size) {
  // With --device auto, a larger input can move the network to the CPU.
  if (engine_.empty() || session.context().has_device()) engine_ = session.engine().description();
  std::string shapes = input_shapes_of(session.executable().program().graph);
  has_several_sizes_ |= !input_shapes_.empty() && shapes != input_shapes_;
  input_shapes_ = std::move(shapes);
  const engine::Usage usage = session.engine().usage();
  arena_bytes_ = std::max(arena_bytes_, usage.arena_bytes);
  weight_bytes_ = std::max(weight_bytes_, usage.weight_bytes);
  resident_frames_ = usage.resident_frames;
  context_bytes_ = usage.context_bytes;
  if (session.is_on_device()) add_time("of that on the GPU", usage.device_ns / batch_size);
  // What a GPU's driver adds to the resident set is not known.
  if (!session.context().has_device())
    predicted_bytes_ = std::max(predicted_bytes_, session.context().ledger().expected_peak_bytes());
}

void RunStats::add_picture(const tasks::PictureTask& task) {
  add_time("decode and resize", task.times().input_ns);
  add_time("network", task.times().network_ns);
  note_plan(task.session(), task.times().batch_size);
  batches_ = task.batch_tally();
}

void RunStats::note_streams(std::size_t counted_bytes, std::size_t predicted_peak_bytes) {
  stream_bytes_ = counted_bytes;
  if (predicted_bytes_ > 0) predicted_bytes_ = predicted_peak_bytes;
}

void RunStats::print(tasks::Session& session) const {
  report::Table table({{}, {"", report::Align::kRight}, {}});
  table.add_row({"load and plan", milliseconds(loading_ns_), engine_});
  for (const Stage& stage : stages_) {
    table.add_row({stage.name, milliseconds(stage.total_ns / static_cast<double>(stage.count)),
                   stage.count > 1 ? format("mean of {}", report::grouped(stage.count)) : ""});
  }
  if (resident_frames_ > 0) table.add_row({"decoded on the GPU", report::count_of(resident_frames_, "frame")});
  if (batches_.batches > 0)
    table.add_row(
        {"batches", report::grouped(batches_.batches), "with " + report::count_of(batches_.pictures, "frame")});
  table.add_row({"in all", milliseconds(since_start_.elapsed_ns())});
  if (!engine_.empty()) {
    table.add_row({"input", "", input_shapes_ + (has_several_sizes_ ? ", the last of several sizes" : "")});
    table.add_row({"types", "", types_in_use(session.release_and_report())});
    const char* where = session.is_on_device() ? "on the GPU" : "";
    table.add_row({"weights", format_byte_size(weight_bytes_), where});
    table.add_row({"arena", format_byte_size(arena_bytes_), where});
    if (session.is_on_device()) table.add_row({"context", format_byte_size(context_bytes_), "on the GPU, at most"});
  }
  if (stream_bytes_ > 0) table.add_row({"streams", format_byte_size(stream_bytes_), "counted"});
  table.add_row({"peak RSS", format_byte_size(resident_set().peak_bytes),
                 predicted_bytes_ == 0 ? "" : format("predicted {}", format_byte_size(predicted_bytes_))});
  print_note(table.text());
}

}  // namespace thimble::cli
