#include "cli/detect_command.h"

#include "base/byte_size.h"
#include "base/error.h"
#include "base/paths.h"
#include "cli/batch.h"
#include "cli/class_names.h"
#include "cli/comma_list.h"
#include "cli/default_model.h"
#include "cli/detect_video.h"
#include "cli/detection_files.h"
#include "cli/detection_formats.h"
#include "cli/edition.h"
#include "cli/model_options.h"
#include "cli/output_names.h"
#include "cli/picture_budget.h"
#include "cli/run_stats.h"
#include "pipeline/object_finder.h"

namespace thimble::cli {
namespace {

constexpr int kCocoClasses = 80;
// Under a smaller budget, merely loading FFmpeg would leave no room for the batch's JPEG and PNG pictures.
constexpr std::size_t kLeastVideoBudget = 64 * kMiB;

struct DetectArguments {
  std::optional<std::string> model;
  std::string labels;
  std::vector<std::string> class_lists;
  BatchOptions batch{.takes_video = true};
  VideoOptions video;
  pipeline::FinderOptions finder;
  pipeline::Settings settings;
  DeviceChoice device = DeviceChoice::cpu;
  PictureFlags picture;
  std::string picture_folder;
  std::string text_folder;
  bool saves_scores = false;
  bool shows_stats = false;
};

bool loads_ffmpeg(const DetectArguments& arguments, const Batch& batch) {
  const std::size_t budget = arguments.settings.budget_bytes;
  return batch.has_video() && (budget == 0 || budget >= kLeastVideoBudget || !batch.has_plain_pictures());
}

pipeline::FinderOptions finder_options(const DetectArguments& arguments, const ClassNames& names) {
  pipeline::FinderOptions options = arguments.finder;
  options.picture = arguments.picture.resolve();
  for (const std::string& list : arguments.class_lists) {
    for (const std::string_view word : split_list(list)) options.classes.push_back(names.find(word));
  }
  return options;
}

// Whether a model without names has COCO's classes shows only once its head is found.
ClassNames class_names(const DetectArguments& arguments, const model::NetworkPtr& network) {
  ClassNames names(arguments.labels, network->graph);
  if (!names.empty()) return names;
  const pipeline::FinderOptions options{.head = arguments.finder.head, .picture = arguments.picture.resolve()};
  if (pipeline::ObjectFinder(network, {.threads = 1}, options).head().classes == kCocoClasses) names.assume_coco();
  return names;
}

std::unique_ptr<DetectionFormat> make_format(const DetectArguments& arguments, const ClassNames& names,
                                             const Batch& batch) {
  const std::string name = chosen_format(arguments.batch);
  if (name == "yolo") return make_yolo_format(arguments.saves_scores, batch.pictures().size() > 1 || batch.has_video());
  if (name == "coco") return make_coco_format(names);
  return name == "table" ? make_table_format(names) : make_jsonl_format(names);
}

class DetectRun {
 public:
  DetectRun(const DetectArguments& arguments, const Batch& batch, const model::NetworkPtr& network, RunStats& stats)
      : arguments_(arguments),
        batch_(batch),
        stats_(stats),
        output_names_(batch.pictures()),
        names_(class_names(arguments, network)),
        format_(make_format(arguments, names_, batch)),
        finder_(network, arguments.settings, finder_options(arguments, names_)),
        budget_(finder_.runner(), [this](const media::Picture& picture) { return saving_bytes(picture); }) {}

  int run() {
    names_.check_count(finder_.head().classes);
    if (finder_.head().anchors_are_assumed) {
      print_warning(
          "the model does not hold its anchors, so the stock ones are assumed; boxes are wrong if it has others");
    }
    const bool plays = loads_ffmpeg(arguments_, batch_);
    if (!plays) budget_.prepare_for(batch_.pictures());
    for (const std::string& folder : {arguments_.picture_folder, arguments_.text_folder}) {
      if (!folder.empty()) make_folders(folder);
    }
    stats_.finish_loading();
    const auto process_picture = [this](const BatchItem& item, Print print_text) { process(item, print_text); };
    const auto report_frame = [this](const PictureResult& result, Print print_text) { report(result, print_text); };
    const int status =
        plays ? kEdition.detect_in_video({batch_, arguments_.video, finder_, names_, stats_, arguments_.picture_folder,
                                          static_cast<std::size_t>(arguments_.finder.nms.max_detections),
                                          process_picture, report_frame})
              : batch_.run(process_picture);
    format_->finish([](std::string_view text) { print(text); });
    return status;
  }

 private:
  std::size_t saving_bytes(const media::Picture& picture) const {
    return arguments_.picture_folder.empty() ? 0 : save_picture_bytes(picture, arguments_.finder.nms.max_detections);
  }

  void report(const PictureResult& result, Print print_text) {
    stats_.add_picture(finder_.runner());
    stats_.add_time("suppression", finder_.suppression_ns());
    format_->add(result, print_text);
    if (!arguments_.text_folder.empty()) save_label_text(arguments_.text_folder, result, arguments_.saves_scores);
  }

  void process(const BatchItem& item, Print print_text) {
    if (item.is_video) {
      throw BudgetError(format("this needs FFmpeg, and so a budget of at least {}M", kLeastVideoBudget / kMiB),
                        kLeastVideoBudget);
    }
    const media::Picture picture(item.path);
    budget_.prepare_for(picture);
    const std::string stem = output_names_.stem(item.index);
    const PictureResult result{item.source, stem, picture.size(), finder_.find(picture)};
    report(result, print_text);
    if (arguments_.picture_folder.empty()) return;
    const Stopwatch saving;
    save_picture(arguments_.picture_folder, picture, result, names_);
    stats_.add_time("draw and save", saving.elapsed_ns());
  }

  const DetectArguments& arguments_;
  const Batch& batch_;
  RunStats& stats_;
  const OutputNames output_names_;
  const ClassNames names_;
  const std::unique_ptr<DetectionFormat> format_;
  pipeline::ObjectFinder finder_;
  PictureBudget budget_;
};

int detect(DetectArguments& arguments) {
  if (!arguments.picture_folder.empty() && kEdition.save_annotated == nullptr) become_full_program();
  const bool wants_gpu = tries_gpu(arguments.device, arguments.settings);
  if (wants_gpu && kEdition.move_to_gpu == nullptr) become_full_program();
  if (arguments.batch.format == "yolo" && arguments.text_folder.empty())
    arguments.text_folder = arguments.picture_folder;
  const Batch batch(arguments.batch);
  if (loads_ffmpeg(arguments, batch) && kEdition.detect_in_video == nullptr) become_full_program();
  require_apart_from_sources(arguments.picture_folder, batch.pictures());
  const std::string model = arguments.model ? *arguments.model : default_model_path();
  RunStats stats;
  const model::NetworkPtr network = model::load_network(model);
  Gpu gpu;
  if (wants_gpu) {
    const pipeline::FinderOptions options = finder_options(arguments, class_names(arguments, network));
    gpu = kEdition.move_to_gpu(arguments.device, network, options, arguments.settings);
  }
  const int status = DetectRun(arguments, batch, network, stats).run();
  if (arguments.shows_stats) stats.print();
  return status;
}

void add_selection_options(Command& command, DetectArguments& arguments) {
  pipeline::FinderOptions& finder = arguments.finder;
  command.option("--conf", "SCORE", finder.confidence, "Keep boxes that score above this").range(0, 1);
  command.option("--iou", "OVERLAP", finder.nms.iou_threshold, "Drop a box that overlaps a better one by more")
      .range(0, 1);
  command.option("--max-det", "N", finder.nms.max_detections, "The most boxes in a picture").range(1, 1e6);
  command.option("--classes", "LIST", arguments.class_lists, "Only these, by number or name: 0,2 or person,car");
  command.flag("--agnostic-nms", finder.nms.across_classes, "Let a box suppress those of other classes too");
  command.flag("--multi-label", finder.multi_label, "A box for each class above --conf, not only for the best");
}

}  // namespace

void define_detect(Command& command) {
  auto& arguments = command.keep<DetectArguments>();
  command.option("-m,--model", "MODEL", arguments.model, "An ONNX or .thimble detector")
      .shown_default("YOLOX-Nano, downloaded once");
  add_labels_option(command, arguments.labels);
  add_batch_options(command, arguments.batch, {"table", "jsonl", "yolo", "coco"});
  add_selection_options(command, arguments);
  command.option("--save", "DIR", arguments.picture_folder,
                 "Write the pictures and videos here, with their boxes drawn");
  command.option("--save-txt", "DIR", arguments.text_folder, "Write a YOLO label file for each picture or frame here");
  command.flag("--save-conf", arguments.saves_scores, "End each line of YOLO text with the score");
  add_video_options(command, arguments.video);
  add_resource_options(command, arguments.settings, arguments.device);
  add_stats_option(command, arguments.shows_stats);
  add_head_option(command, arguments.finder.head);
  arguments.picture.add_to(command);
  command.footer(
      "Examples:\n"
      "  thimble detect -m yolov5n.onnx street.jpg\n"
      "  thimble detect -m yolov5n.onnx --budget 16M --classes person,car --save boxed photos/\n"
      "  thimble detect -m yolov5n.onnx --vid-stride 5 clip.mp4 rtsp://admin:secret@192.168.1.20/main");
  command.action([&arguments] { return detect(arguments); });
}

}  // namespace thimble::cli
