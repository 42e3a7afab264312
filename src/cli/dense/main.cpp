// thimble dense. It is a program of its own, so that its encoder counts towards no other command's budget.
#include "base/paths.h"
#include "cli/args/comma_list.h"
#include "cli/common/batch.h"
#include "cli/common/model_options.h"
#include "cli/common/output_names.h"
#include "cli/common/run_stats.h"
#include "report/json.h"
#include "report/text.h"
#include "tasks/batch_budget.h"
#include "tasks/dense.h"

namespace thimble::cli {
namespace {

struct DenseArguments {
  std::string model;
  std::string folder;
  std::string file_type = "png";
  BatchOptions batch;
  tasks::DenseOptions dense;
  tasks::Settings settings;
  bool shows_stats = false;
};

std::string result_line(const BatchItem& item, const std::string& path, vision::Size size, const tasks::DenseTask& task,
                        bool as_json) {
  const std::string_view kind = inspect::kDenseKindNames[static_cast<std::size_t>(task.kind())];
  if (!as_json) {
    return format("{}  {}x{}  {}  {}\n", item.title(), size.width, size.height, kind, report::printable(path));
  }
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().field("source", item.source).field("width", size.width).field("height", size.height);
  json.field("channels", task.channels()).field("kind", kind).field("file", path).end_object();
  return text + '\n';
}

int dense(const DenseArguments& arguments) {
  Batch batch(arguments.batch);
  batch.require_apart_from_sources(arguments.folder, "--output");
  RunStats stats;
  tasks::DenseTask task(tasks::open_context(arguments.settings), model::load_network(arguments.model), arguments.dense);
  print_warnings(task.warnings());
  const OutputNames names(batch.sources().files());
  tasks::BatchBudget budget(task);
  budget.prepare_for(batch.sources().files());
  make_folders(arguments.folder);
  stats.finish_loading();

  const bool as_json = chosen_format(arguments.batch) == "jsonl";
  batch.run([&](const BatchItem& item) {
    const media::Picture picture(item.path);
    const budget::Claim admitted = budget.admit(picture);
    const std::string path = join_path(arguments.folder, format("{}.{}", item.stem(names), arguments.file_type));
    task.save(picture, path);
    stats.add_picture(task);
    batch.print_result(result_line(item, path, task.result_size(picture.size()), task, as_json));
  });
  if (arguments.shows_stats) stats.print(task.session());
  return batch.status();
}

void define_dense(Command& command) {
  auto& arguments = command.keep<DenseArguments>();
  command.option("-m,--model", "MODEL", arguments.model, "An ONNX or .thimble file").required();
  command.option("-o,--output", "DIR", arguments.folder, "A file for each picture is written here").required();
  add_batch_options(command, arguments.batch, {"table", "jsonl"});
  command.choice("--type", arguments.file_type, {"png", "npy"},
                 "A picture, or the values as rows by columns by channels");
  command.choice("--as", arguments.dense.kind, choices_of(inspect::kDenseKindNames), "What a PNG shows")
      .shown_default("what the output looks like");
  command.option("--tensor", "NAME", arguments.dense.output, "Which of the model's outputs").shown_default("the first");
  add_resource_options(command, arguments.settings);
  add_stats_option(command, arguments.shows_stats);
  add_picture_options(command, arguments.dense.picture);
  command.footer(
      "Examples:\n"
      "  thimble dense -m road.onnx --preprocess yolox -o classes street.jpg\n"
      "  thimble dense -m depth.onnx --preprocess imagenet --type npy -o depths photos/");
  command.action([&arguments] { return dense(arguments); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble dense", "Give every pixel a class, a depth or a new colour",
                                [](thimble::cli::Command& command) { thimble::cli::define_dense(command); });
}
