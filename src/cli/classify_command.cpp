#include "cli/classify_command.h"

#include "base/format.h"
#include "cli/batch.h"
#include "cli/class_names.h"
#include "cli/model_options.h"
#include "cli/picture_budget.h"
#include "cli/run_stats.h"
#include "pipeline/classifier.h"
#include "report/json.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

using Scores = std::span<const pipeline::ClassScore>;

struct ClassifyArguments {
  std::string model;
  std::string labels;
  std::size_t top_k = 5;
  BatchOptions batch;
  pipeline::Settings settings;
  PictureFlags picture;
  bool shows_stats = false;
};

void print_table(const BatchItem& item, vision::Size size, Scores scores, const ClassNames& names, Print print_text) {
  print_text(
      format("{}{}  {}x{}\n", item.index == 0 ? "" : "\n", report::printable(item.source), size.width, size.height));
  for (const auto& [class_index, score] : scores) {
    print_text(format("  {:.4f}  {}\n", score, report::printable(names.name(class_index))));
  }
}

void print_json_line(const BatchItem& item, vision::Size size, Scores scores, const ClassNames& names,
                     Print print_text) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().field("source", item.source).field("frame", 0);
  json.field("width", size.width).field("height", size.height).key("classes").begin_array();
  for (const auto& [class_index, score] : scores) {
    json.begin_object().field("class", class_index).field("label", names.name(class_index));
    json.key("score").fixed(score, 6).end_object();
    print_if_long(text, print_text);
  }
  json.end_array().end_object();
  print_text(text += '\n');
}

int classify(const ClassifyArguments& arguments) {
  const Batch batch(arguments.batch);
  RunStats stats;
  const model::NetworkPtr network = model::load_network(arguments.model);
  const bool is_ultralytics = pipeline::is_ultralytics_classifier(network->graph);
  pipeline::PictureOptions options = arguments.picture.resolve();
  if (is_ultralytics && !arguments.picture.sets_crop_fraction()) options.crop_fraction = 1;
  pipeline::Classifier classifier(network, arguments.settings, options);
  const ClassNames names(arguments.labels, network->graph);
  names.check_count(classifier.classes());
  const bool takes_floats = network->graph.inputs[0].declared_type != DataType::uint8;
  if (takes_floats && !is_ultralytics && !arguments.picture.sets_normalisation()) {
    print_warning("the model does not say how to prepare its pictures; assuming --preprocess imagenet");
  }
  PictureBudget budget(classifier.runner());
  budget.prepare_for(batch.pictures());
  stats.finish_loading();

  const auto print_scores = chosen_format(arguments.batch) == "table" ? print_table : print_json_line;
  const int status = batch.run([&](const BatchItem& item, Print print_text) {
    const media::Picture picture(item.path);
    budget.prepare_for(picture);
    print_scores(item, picture.size(), classifier.classify(picture, arguments.top_k), names, print_text);
    stats.add_picture(classifier.runner());
  });
  if (arguments.shows_stats) stats.print();
  return status;
}

}  // namespace

void define_classify(Command& command) {
  auto& arguments = command.keep<ClassifyArguments>();
  command.option("-m,--model", "MODEL", arguments.model, "An ONNX or .thimble classifier").required();
  add_labels_option(command, arguments.labels);
  command.option("-k,--top-k", "N", arguments.top_k, "How many classes to print").range(1, 1e6);
  add_batch_options(command, arguments.batch, {"table", "jsonl"});
  add_resource_options(command, arguments.settings);
  add_stats_option(command, arguments.shows_stats);
  arguments.picture.add_to(command);
  command.footer(
      "Examples:\n"
      "  thimble classify -m resnet18.onnx --labels imagenet.txt cat.jpg\n"
      "  thimble classify -m squeezenet.onnx --preprocess caffe -k 3 photos/");
  command.action([&arguments] { return classify(arguments); });
}

}  // namespace thimble::cli
