#include "cli/detect/command.h"

#include "base/paths.h"
#include "cli/common/batch.h"
#include "cli/common/model_options.h"
#include "cli/common/output_names.h"
#include "cli/common/run_stats.h"
#include "cli/common/video_options.h"
#include "cli/detect/files.h"
#include "cli/detect/formats.h"
#include "cli/detect/video.h"
#include "cli/thimble/edition.h"
#include "cli/thimble/static_twin.h"
#include "streams/object_watch.h"
#include "tasks/batch_budget.h"

namespace thimble::cli {
namespace {

struct DetectArguments {
  std::optional<std::string> model;
  std::string labels;
  BatchOptions batch{.listing = {.takes_video = true}};
  streams::VideoOptions video;
  tasks::DetectOptions detect;
  tasks::Settings settings;
  std::string picture_folder;
  std::string text_folder;
  YoloFields yolo_fields;
  bool tracks = false;
  bool shows_stats = false;
};

std::unique_ptr<DetectionFormat> make_format(const DetectArguments& arguments, const inspect::ClassNames& names,
                                             const streams::SourceList& sources) {
  const std::string name = chosen_format(arguments.batch);
  if (name == "yolo") return make_yolo_format(arguments.yolo_fields, sources.files().size() > 1 || sources.has_video());
  if (name == "coco") return make_coco_format(names);
  return name == "table" ? make_table_format(names) : make_jsonl_format(names);
}

class DetectRun {
 public:
  DetectRun(const DetectArguments& arguments, Batch& batch, tasks::DetectTask& task, RunStats& stats)
      : arguments_(arguments),
        batch_(batch),
        task_(task),
        stats_(stats),
        output_names_(batch.sources().files()),
        format_(make_format(arguments, task.names(), batch.sources())),
        budget_(task, arguments.picture_folder.empty() ? 0 : task.most_detections()),
        tracks_claim_(task.ledger(), "tracks", budget::Hold::standing) {
    if (!arguments.tracks) return;
    tracks_claim_.resize(streams::ObjectWatch::memory_bytes(task.most_detections()));
    picture_watch_.emplace();
  }

  void run(bool plays_video) {
    if (!plays_video) plays_video = !prepare_for_pictures();
    if (plays_video && kEdition.detect_in_video == nullptr) become_full_program();
    print_warnings(task_.warnings());
    for (const std::string& folder : {arguments_.picture_folder, arguments_.text_folder}) {
      if (!folder.empty()) make_folders(folder);
    }
    stats_.finish_loading();
    const auto process_picture = [this](const BatchItem& item) { process(item); };
    const auto report_frame = [this](PictureResult& result) { report(result); };
    if (plays_video) {
      kEdition.detect_in_video({batch_, output_names_, arguments_.video, task_, budget_, stats_,
                                arguments_.picture_folder, arguments_.tracks, process_picture, report_frame});
    } else if (batch_.sources().has_video()) {
      batch_.run([this](const BatchItem& item) { process_without_ffmpeg(item); });
    } else {
      batch_.run(process_picture);
    }
    format_->finish([](std::string_view text) { print(text); });
  }

 private:
  // FFmpeg is kept out of a small budget for the sake of the pictures. If none of them fits either, this returns false,
  // and it is loaded after all to name a budget for the whole list.
  bool prepare_for_pictures() {
    try {
      budget_.prepare_for(batch_.sources().files());
      return true;
    } catch (const BudgetError&) {
      if (!batch_.sources().has_video()) throw;
      return false;
    }
  }

  void process_without_ffmpeg(const BatchItem& item) {
    if (item.is_video) streams::refuse_without_ffmpeg(arguments_.settings.budget_bytes);
    try {
      process(item);
    } catch (const BudgetError& error) {
      streams::refuse_without_ffmpeg(arguments_.settings.budget_bytes, error.needed_bytes());
    }
  }

  void report(PictureResult& result) {
    if (picture_watch_ && !result.frame) result.tracks = picture_watch_->add(result.detections, std::nullopt);
    stats_.add_picture(task_);
    stats_.add_time("suppression", task_.suppression_ns());
    format_->add(result, [this](std::string_view text) { batch_.print_result(text); });
    if (!arguments_.text_folder.empty()) save_label_text(arguments_.text_folder, result, arguments_.yolo_fields);
  }

  void process(const BatchItem& item) {
    const media::Picture picture(item.path);
    const budget::Claim for_saving = budget_.admit(picture);
    const std::string stem = item.stem(output_names_);
    PictureResult result{item.source, stem, picture.size(), task_.find(picture), task_.shapes()};
    if (item.frame) {
      result.frame = {*item.frame, item.seconds()};
      if (picture_watch_) result.tracks = picture_watch_->add(result.detections, result.frame->seconds);
    }
    report(result);
    if (arguments_.picture_folder.empty()) return;
    const Stopwatch saving;
    save_picture(arguments_.picture_folder, picture, result, task_.names());
    stats_.add_time("draw and save", saving.elapsed_ns());
  }

  const DetectArguments& arguments_;
  Batch& batch_;
  tasks::DetectTask& task_;
  RunStats& stats_;
  const OutputNames output_names_;
  const std::unique_ptr<DetectionFormat> format_;
  tasks::BatchBudget budget_;
  budget::Claim tracks_claim_;
  std::optional<streams::ObjectWatch> picture_watch_;  // Each video has its own.
};

int detect(DetectArguments& arguments) {
  if (!arguments.picture_folder.empty() && kEdition.save_annotated == nullptr) become_full_program();
  restart_if_gpu_is_wanted(arguments.settings);
  if (arguments.batch.format == "yolo" && arguments.text_folder.empty())
    arguments.text_folder = arguments.picture_folder;
  Batch batch(arguments.batch, arguments.video);
  const bool plays_video = batch.sources().loads_ffmpeg(tasks::host_budget_bytes(arguments.settings));
  if (plays_video && kEdition.detect_in_video == nullptr) become_full_program();
  restart_if_budget_is_tight(arguments.settings);
  batch.require_apart_from_sources(arguments.picture_folder);
  const std::string path = detector_path(arguments.model);

  RunStats stats;
  const model::NetworkPtr network = model::load_network(path);
  tasks::DetectOptions& options = arguments.detect;
  options.labels = inspect::read_labels_file(arguments.labels);
  tasks::DetectTask task(context_for(arguments.settings), network, options);
  options.labels = {};  // The task has its own copy, and both would count towards the budget.
  DetectRun(arguments, batch, task, stats).run(plays_video);
  if (arguments.shows_stats) stats.print(task.session());
  return batch.status();
}

void add_saving_options(Command& command, DetectArguments& arguments) {
  const OptionGroup group(command, "saving");
  command.option("--save", "DIR", arguments.picture_folder,
                 "Write the pictures and videos here, with their results drawn");
  command.option("--save-txt", "DIR", arguments.text_folder, "Write a YOLO label file for each picture or frame here");
  command.flag("--save-conf", arguments.yolo_fields.has_score, "End each line of YOLO text with the score");
  command.flag("--save-shapes", arguments.yolo_fields.has_shape,
               "In YOLO text, write key points, corners or outlines, as their labels have them");
}

}  // namespace

void define_detect(Command& command) {
  auto& arguments = command.keep<DetectArguments>();
  command.option("-m,--model", "MODEL", arguments.model, "An ONNX or .thimble detector")
      .shown_default("YOLOX-Nano, downloaded once");
  add_labels_option(command, arguments.labels);
  add_batch_options(command, arguments.batch, {"table", "jsonl", "yolo", "coco"});
  add_selection_options(command, arguments.detect);
  add_tile_option(command, arguments.detect.tile_side);
  add_saving_options(command, arguments);
  command.flag("--track", arguments.tracks, "Give each object an id that stays with it from frame to frame");
  add_video_options(command, arguments.video);
  add_resource_options(command, arguments.settings);
  add_stats_option(command, arguments.shows_stats);
  add_head_option(command, arguments.detect.head);
  add_picture_options(command, arguments.detect.picture);
  command.footer(
      "Examples:\n"
      "  thimble detect -m yolov5n.onnx street.jpg\n"
      "  thimble detect -m yolov5n.onnx --budget 16M --classes person,car --save boxed photos/\n"
      "  thimble detect -m yolov5n.onnx --vid-stride 5 clip.mp4 rtsp://admin:secret@192.168.1.20/main");
  command.action([&arguments] { return blaming_classes([&] { return detect(arguments); }); });
}

}  // namespace thimble::cli
