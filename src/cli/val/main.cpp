// thimble val. It is a program of its own, so that its parsers count towards no other command's budget.
#include "base/format.h"
#include "cli/common/model_options.h"
#include "cli/common/progress_bar.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"
#include "tasks/validate/validate.h"

namespace thimble::cli {
namespace {

constexpr int kDecimals = 6;

struct ValArguments {
  std::string model;
  std::optional<std::string> other;
  std::vector<std::string> sources;
  std::string images_folder;
  std::string labels;
  tasks::DetectOptions detect{.confidence = tasks::kValidationConfidence, .nms = {tasks::kValidationIou}};
  tasks::Settings settings;
  bool as_json = false;
};

std::string as_json(const Accuracy& accuracy) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().key("map50").fixed(accuracy.map50, kDecimals).key("map50_95").fixed(accuracy.map50_95, kDecimals);
  if (const std::optional<ShapeAccuracy>& shapes = accuracy.shapes) {
    json.key(shapes->kind).begin_object().key("map50").fixed(shapes->map50, kDecimals);
    json.key("map50_95").fixed(shapes->map50_95, kDecimals).end_object();
  }
  json.field("pictures", accuracy.pictures).field("instances", accuracy.instances).key("classes").begin_array();
  for (const ClassAccuracy& each : accuracy.classes) {
    json.begin_object().field("class", each.class_index).field("label", each.label).field("instances", each.instances);
    json.key("map50").fixed(each.map50, kDecimals).key("map50_95").fixed(each.map50_95, kDecimals).end_object();
  }
  json.end_array().end_object();
  return text + '\n';
}

// The whole comes last, where it stays on the screen.
std::string as_table(const Accuracy& accuracy) {
  constexpr auto kRight = report::Align::kRight;
  report::Table table({{"class"}, {"instances", kRight}, {"mAP50", kRight}, {"mAP50-95", kRight}});
  const auto add_row = [&](const std::string& label, const auto& scores) {
    table.add_row(
        {label, report::grouped(scores.instances), format("{:.4f}", scores.map50), format("{:.4f}", scores.map50_95)});
  };
  for (const ClassAccuracy& each : accuracy.classes) add_row(each.label, each);
  table.add_rule();
  add_row(format("all, in {}", report::count_of(accuracy.pictures, "picture")), accuracy);
  if (const std::optional<ShapeAccuracy>& shapes = accuracy.shapes)
    table.add_row(
        {format("all, by {}", shapes->kind), "", format("{:.4f}", shapes->map50), format("{:.4f}", shapes->map50_95)});
  return table.text();
}

Accuracy measure(const ValArguments& arguments) {
  std::optional<ProgressBar> bar;
  const auto progress = [&](std::size_t done, std::size_t total) { (bar ? *bar : bar.emplace(total)).show(done); };
  const model::NetworkPtr network = model::load_network(arguments.model);
  const tasks::Context context = tasks::open_context(arguments.settings);
  if (arguments.other) {
    return tasks::measure_agreement(context, network, model::load_network(*arguments.other), arguments.detect,
                                    arguments.sources, progress);
  }
  return tasks::validate(context, network, arguments.detect, arguments.sources[0], arguments.images_folder, progress);
}

int val(ValArguments& arguments) {
  if (!arguments.other && arguments.sources.size() > 1)
    throw UsageError("name one data set, or pictures and --against");
  if (arguments.other && !arguments.images_folder.empty())
    throw UsageError("--images is for a COCO data set, and --against needs none");
  arguments.detect.labels = inspect::read_labels_file(arguments.labels);
  const Accuracy accuracy = measure(arguments);
  print_warnings(accuracy.warnings);
  print(arguments.as_json ? as_json(accuracy) : as_table(accuracy));
  return kSuccess;
}

void define_val(Command& command) {
  auto& arguments = command.keep<ValArguments>();
  command.option("-m,--model", "MODEL", arguments.model, "An ONNX or .thimble detector").required();
  command
      .positional("DATASET", arguments.sources, "A COCO .json or a YOLO data.yaml; with --against, pictures or folders")
      .required();
  command.option("--images", "DIR", arguments.images_folder, "Where the pictures of a COCO file are")
      .shown_default("near the file");
  command.option("--against", "OTHER", arguments.other, "Take this detector's boxes above 0.25 as the labels");
  command.flag("--json", arguments.as_json, "Print one line of JSON");
  add_labels_option(command, arguments.labels);
  add_selection_options(command, arguments.detect);
  add_tile_option(command, arguments.detect.tile_side);
  add_resource_options(command, arguments.settings);
  add_head_option(command, arguments.detect.head);
  add_picture_options(command, arguments.detect.picture);
  command.footer(
      "Examples:\n"
      "  thimble val -m yolov5n.onnx coco/annotations/instances_val2017.json\n"
      "  thimble val -m best.onnx data.yaml --json\n"
      "  thimble val -m yolov5n-int8.onnx --against yolov5n.onnx photos/");
  command.action([&arguments] { return blaming_classes([&] { return val(arguments); }); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble val",
                                "Measure a detector's mAP on a data set, or its agreement with another",
                                [](thimble::cli::Command& command) { thimble::cli::define_val(command); });
}
