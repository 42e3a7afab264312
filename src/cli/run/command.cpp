#include "cli/run/command.h"

#include <algorithm>

#include "base/error.h"
#include "base/pages.h"
#include "base/paths.h"
#include "cli/common/model_options.h"
#include "cli/common/run_stats.h"
#include "cli/thimble/edition.h"
#include "cli/thimble/static_twin.h"
#include "media/npy.h"
#include "report/table.h"
#include "tasks/tensors.h"

namespace thimble::cli {
namespace {

constexpr std::size_t kMaxStemBytes = 200;

struct RunArguments {
  std::string model;
  std::vector<std::string> inputs;
  std::string output_folder;
  tasks::Settings settings;
  bool shows_stats = false;
};

std::string describe_inputs(const graph::Graph& graph) {
  std::string text;
  for (const graph::Port& port : graph.inputs) {
    text += format("{}{} ({} {})", text.empty() ? "" : ", ", port.name, graph::type_name(port.declared_type),
                   graph.tensor(port.tensor).shape.to_string());
  }
  return text.empty() ? "no inputs" : text;
}

// Names and paths can both hold "=", so a word is matched against the model's names rather than split.
std::pair<std::size_t, std::string> parse_input(const graph::Graph& graph, const std::string& word) {
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::string& name = graph.inputs[i].name;
    if (word.starts_with(name + "=")) return {i, word.substr(name.size() + 1)};
  }
  if (graph.inputs.size() == 1 && word.find('=') == std::string::npos) return {0, word};
  throw UsageError(format("--input {} names no input; the model takes {}", word, describe_inputs(graph)));
}

std::vector<media::NpyFile> open_inputs(const graph::Graph& graph, const std::vector<std::string>& words) {
  std::vector<std::optional<std::string>> paths(graph.inputs.size());
  for (const std::string& word : words) {
    auto [index, path] = parse_input(graph, word);
    if (paths[index]) throw UsageError(format("the input {} is given twice", graph.inputs[index].name));
    paths[index] = std::move(path);
  }
  std::vector<media::NpyFile> files;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!paths[i]) {
      throw UsageError(
          format("--input {}=FILE.npy is missing; the model takes {}", graph.inputs[i].name, describe_inputs(graph)));
    }
    files.emplace_back(*paths[i]);
  }
  return files;
}

// A name such as "/head/Concat_output_0" or "../x" stays inside the folder, and apart from those already `taken`.
std::string output_file_name(std::string_view tensor_name, std::vector<std::string>& taken) {
  std::string stem(tensor_name.substr(0, kMaxStemBytes));
  std::ranges::replace_if(stem, [](unsigned char c) { return c == '/' || c < ' '; }, '_');
  if (stem.empty() || stem[0] == '.') stem.insert(stem.begin(), '_');
  std::string name = stem + ".npy";
  for (int copy = 2; std::ranges::count(taken, lower_case(name)) > 0; ++copy) name = format("{}-{}.npy", stem, copy);
  taken.push_back(lower_case(name));
  return name;
}

void write_outputs(const graph::Graph& graph, std::span<const TensorView> outputs, const std::string& folder) {
  report::Table table({{"output"}, {"type"}, {"shape"}, {"file"}});
  std::vector<std::string> taken;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorView& output = outputs[i];
    const graph::Shape shape(output.shape);
    const std::string path = join_path(folder, output_file_name(graph.outputs[i].name, taken));
    media::write_npy(path, output.type, output.shape,
                     {static_cast<const std::byte*>(output.data), graph::tensor_bytes(output.type, shape)});
    table.add_row({graph.outputs[i].name, std::string(graph::type_name(output.type)), shape.to_string(), path});
  }
  print(table.text());
}

int run(RunArguments& arguments) {
  restart_if_gpu_is_wanted(arguments.settings);
  restart_if_budget_is_tight(arguments.settings);
  RunStats stats;
  const model::NetworkPtr network = model::load_network(arguments.model);
  const std::vector<media::NpyFile> files = open_inputs(network->graph, arguments.inputs);
  std::vector<TensorView> inputs;
  inputs.reserve(files.size());
  for (const media::NpyFile& file : files) inputs.push_back({file.type(), file.shape()});
  tasks::TensorTask task(context_for(arguments.settings), network);
  task.claim_inputs(inputs);
  task.prepare(inputs);
  make_folders(arguments.output_folder);

  std::vector<Pages> data;
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i].read(data.emplace_back(files[i].data_bytes()).bytes());
    inputs[i].data = data.back().data();
  }
  stats.finish_loading();
  const Stopwatch running;
  const std::span<const TensorView> outputs = task.run(inputs);
  stats.add_time("network", running.elapsed_ns());
  stats.note_plan(task.session());
  write_outputs(network->graph, outputs, arguments.output_folder);
  if (arguments.shows_stats) stats.print(task.session());
  return kSuccess;
}

}  // namespace

void define_run(Command& command) {
  auto& arguments = command.keep<RunArguments>();
  command.positional("MODEL", arguments.model, "An ONNX or .thimble file").required();
  command.option("-i,--input", "NAME=FILE", arguments.inputs,
                 "A .npy file for each input; a sole input needs no NAME=");
  command.option("-o,--output", "DIR", arguments.output_folder, "Each output is written here as NAME.npy").required();
  add_resource_options(command, arguments.settings);
  add_stats_option(command, arguments.shows_stats);
  command.footer("Example:\n  thimble run yolov5n.onnx --input images=frame.npy --output results");
  command.action([&arguments] { return run(arguments); });
}

}  // namespace thimble::cli
