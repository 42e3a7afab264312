#include "cli/plan/command.h"

#include <climits>

#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "cli/args/comma_list.h"
#include "cli/common/model_options.h"
#include "cli/plan/output.h"
#include "cli/thimble/edition.h"
#include "cli/thimble/static_twin.h"
#include "media/python_literal.h"

namespace thimble::cli {
namespace {

// In the order of tasks::TaskKind.
constexpr std::array<std::string_view, 3> kCommands{"detect", "classify", "run"};

struct NamedShape {
  std::string input;  // Empty for a sole input.
  graph::Shape shape;
};

struct PlanArguments {
  std::string model;
  std::string command;
  std::string image;
  std::vector<NamedShape> shapes;
  tasks::DetectOptions detect;
  tasks::Settings settings;
  bool json = false;
  std::string html;
  std::vector<const Argument*> detector_options;

  bool asks_for_detector() const { return detect.head || std::ranges::any_of(detector_options, &Argument::given); }
  bool asks_for_pictures() const { return asks_for_detector() || !image.empty() || detect.picture.input_size; }
};

NamedShape parse_shape(std::string_view text) {
  const std::size_t equals = text.rfind('=');
  NamedShape named{std::string(text.substr(0, equals == std::string_view::npos ? 0 : equals))};
  for (const std::string_view extent : split_list(text.substr(equals + 1), "xX,")) {
    named.shape.push_back(media::parse_count(extent, INT_MAX, "an extent"));
  }
  return named;
}

// A dynamic batch is 1 unless it is given.
std::vector<graph::Shape> input_shapes(const graph::Graph& graph, const std::vector<NamedShape>& given) {
  std::vector<graph::Shape> shapes;
  for (const graph::Port& port : graph.inputs) {
    graph::Shape& shape = shapes.emplace_back(graph.tensor(port.tensor).shape);
    if (shape.rank() > 0 && shape[0] < 0) shape[0] = 1;
  }
  for (const NamedShape& named : given) {
    const bool sole = named.input.empty() && shapes.size() == 1;
    const auto port = sole ? graph.inputs.begin() : std::ranges::find(graph.inputs, named.input, &graph::Port::name);
    if (port == graph.inputs.end()) throw UsageError(format("--shape: the model has no input \"{}\"", named.input));
    shapes[port - graph.inputs.begin()] = named.shape;
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (std::ranges::count(shapes[i], graph::Shape::kUnknown) == 0) continue;
    throw UsageError(format("the input \"{0}\" is {1}; give its size with --shape {0}={1}", graph.inputs[i].name,
                            shapes[i].to_string()));
  }
  return shapes;
}

tasks::Forecast make_forecast(const PlanArguments& arguments) {
  const model::NetworkPtr network = model::load_network(arguments.model);
  const tasks::Context context = context_for(arguments.settings);
  std::optional<media::Picture> picture;
  try {
    if (!arguments.image.empty()) picture.emplace(arguments.image);
  } catch (const Error& error) {
    fail("--image {}: {}", arguments.image, error.what());
  }
  std::optional<tasks::TaskKind> kind;
  if (!arguments.command.empty())
    kind = static_cast<tasks::TaskKind>(std::ranges::find(kCommands, arguments.command) - kCommands.begin());
  std::optional<tasks::Forecast> forecast = tasks::forecast_pictures(
      context, network, kind, arguments.asks_for_pictures(), arguments.detect, picture ? &*picture : nullptr);
  if (forecast) return std::move(*forecast);
  return tasks::forecast_tensors(context, network, input_shapes(network->graph, arguments.shapes));
}

void check_and_complete(PlanArguments& arguments) {
  const auto imply = [&](const char* command, const char* options) {
    if (!arguments.command.empty() && arguments.command != command) {
      throw UsageError(format("{} only with --for {}", options, command));
    }
    arguments.command = command;
  };
  if (!arguments.shapes.empty()) imply("run", "--shape goes");
  if (arguments.asks_for_detector()) imply("detect", "--head, --conf and --max-det go");
  if (arguments.command == "run" && arguments.asks_for_pictures()) {
    throw UsageError("--image and --imgsz are for pictures; `thimble run` takes tensors, whose size is --shape");
  }
  for (const std::string* input : {&arguments.model, &arguments.image}) {
    if (is_same_file(arguments.html, *input)) throw UsageError(format("--html would overwrite {}", *input));
  }
}

int show_plan(PlanArguments& arguments) {
  check_and_complete(arguments);
  restart_if_gpu_is_wanted(arguments.settings);
  restart_or_learn_of_twin(arguments.settings);
  PlanView view{.model = arguments.model,
                .budget_bytes = arguments.settings.budget_bytes,
                .precision = arguments.settings.precision,
                .plan = make_forecast(arguments)};
  view.command = kCommands[static_cast<std::size_t>(view.plan.kind)];
  if (!arguments.html.empty()) write_file_atomically(arguments.html, plan_html(view));
  print(arguments.json ? plan_json(view) : plan_text(view));
  return kSuccess;
}

}  // namespace

void define_plan(Command& command) {
  auto& arguments = command.keep<PlanArguments>();
  tasks::DetectOptions& detect = arguments.detect;
  command.positional("MODEL", arguments.model, "An ONNX or .thimble file").required();
  add_resource_options(command, arguments.settings);
  command.flag("--json", arguments.json, "Print JSON");
  command.option("--html", "FILE", arguments.html,
                 "Also write a page with the arena over time, and time against budget");
  command.choice("--for", arguments.command, choices_of(kCommands), "The command to plan for")
      .shown_default("the first that accepts the model");
  command.option("--image", "FILE", arguments.image, "Plan for this picture, and not for a usual baseline JPEG");
  add_input_size_option(command, detect.picture.input_size);
  command.custom(
      "--shape", "NAME=SHAPE", [&arguments](std::string_view text) { arguments.shapes.push_back(parse_shape(text)); },
      "For run: an input's size, such as images=1x3x320x320");
  add_head_option(command, detect.head);
  arguments.detector_options = {
      &command.option("--conf", "SCORE", detect.confidence, "As for detect; a low one needs more room for boxes")
           .range(0, 1),
      &command.option("--max-det", "N", detect.nms.max_detections, "As for detect").range(1, 1e6)};
  command.footer(
      "Examples:\n"
      "  thimble plan yolov5n.onnx --budget 16M\n"
      "  thimble plan yolov5n.onnx --image photo.jpg --html plan.html");
  command.action([&arguments] { return show_plan(arguments); });
}

}  // namespace thimble::cli
