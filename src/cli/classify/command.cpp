#include "cli/classify/command.h"

#include "base/format.h"
#include "cli/common/batch.h"
#include "cli/common/model_options.h"
#include "cli/common/run_stats.h"
#include "cli/thimble/edition.h"
#include "cli/thimble/static_twin.h"
#include "report/json.h"
#include "report/text.h"
#include "tasks/batch_budget.h"
#include "tasks/classify.h"

namespace thimble::cli {
namespace {

using Scores = std::span<const ClassScore>;

struct ClassifyArguments {
  std::string model;
  std::string labels;
  tasks::ClassifyOptions classify;
  BatchOptions batch;
  tasks::Settings settings;
  bool shows_stats = false;
};

void print_table(const BatchItem& item, vision::Size size, Scores scores, const inspect::ClassNames& names,
                 Print print_text) {
  print_text(format("{}{}  {}x{}\n", item.index == 0 && item.frame.value_or(0) == 0 ? "" : "\n", item.title(),
                    size.width, size.height));
  for (const auto& [class_index, score] : scores) {
    print_text(format("  {:.4f}  {}\n", score, report::printable(names.name(class_index))));
  }
}

void print_json_line(const BatchItem& item, vision::Size size, Scores scores, const inspect::ClassNames& names,
                     Print print_text) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().field("source", item.source).field("frame", item.frame.value_or(0));
  json.field("width", size.width).field("height", size.height).key("classes").begin_array();
  for (const auto& [class_index, score] : scores) {
    json.begin_object().field("class", class_index).field("label", names.name(class_index));
    json.key("score").fixed(score, 6).end_object();
    print_if_long(text, print_text);
  }
  json.end_array().end_object();
  print_text(text += '\n');
}

int classify(ClassifyArguments& arguments) {
  restart_if_gpu_is_wanted(arguments.settings);
  restart_if_budget_is_tight(arguments.settings);
  Batch batch(arguments.batch);
  RunStats stats;
  const model::NetworkPtr network = model::load_network(arguments.model);
  arguments.classify.labels = inspect::read_labels_file(arguments.labels);
  tasks::ClassifyTask task(context_for(arguments.settings), network, std::move(arguments.classify));
  print_warnings(task.warnings());
  tasks::BatchBudget batch_budget(task);
  batch_budget.prepare_for(batch.sources().files());
  stats.finish_loading();

  const auto print_scores = chosen_format(arguments.batch) == "table" ? print_table : print_json_line;
  batch.run([&](const BatchItem& item) {
    const media::Picture picture(item.path);
    const budget::Claim nothing_to_save = batch_budget.admit(picture);
    print_scores(item, picture.size(), task.classify(picture), task.names(),
                 [&](std::string_view text) { batch.print_result(text); });
    stats.add_picture(task);
  });
  if (arguments.shows_stats) stats.print(task.session());
  return batch.status();
}

}  // namespace

void define_classify(Command& command) {
  auto& arguments = command.keep<ClassifyArguments>();
  command.option("-m,--model", "MODEL", arguments.model, "An ONNX or .thimble classifier").required();
  add_labels_option(command, arguments.labels);
  command.option("-k,--top-k", "N", arguments.classify.top_k, "How many classes to print").range(1, 1e6);
  add_batch_options(command, arguments.batch, {"table", "jsonl"});
  add_resource_options(command, arguments.settings);
  add_stats_option(command, arguments.shows_stats);
  add_picture_options(command, arguments.classify.picture);
  command.footer(
      "Examples:\n"
      "  thimble classify -m resnet18.onnx --labels imagenet.txt cat.jpg\n"
      "  thimble classify -m squeezenet.onnx --preprocess caffe -k 3 photos/");
  command.action([&arguments] { return classify(arguments); });
}

}  // namespace thimble::cli
