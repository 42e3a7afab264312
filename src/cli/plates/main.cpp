// thimble plates. It is a program of its own, so that its code counts towards no other command's budget.
#include "base/paths.h"
#include "cli/common/batch.h"
#include "cli/common/model_options.h"
#include "cli/common/output_names.h"
#include "cli/common/reader_options.h"
#include "cli/common/run_stats.h"
#include "cli/common/video_options.h"
#include "cli/plates/output.h"
#include "cli/plates/video.h"
#include "tasks/batch_budget.h"
#include "tasks/drawing.h"

namespace thimble::cli {
namespace {

struct PlatesArguments {
  std::optional<std::string> detector;
  std::optional<std::string> reader;
  BatchOptions batch{.listing = {.takes_video = true}};
  streams::VideoOptions video;
  VehicleArguments vehicles;
  tasks::PlateOptions plates;
  tasks::Settings settings;
  std::string picture_folder;
  bool shows_stats = false;
};

class PlatesRun {
 public:
  PlatesRun(const PlatesArguments& arguments, Batch& batch, tasks::PlateTask& task, RunStats& stats)
      : arguments_(arguments),
        batch_(batch),
        task_(task),
        stats_(stats),
        prints_table_(chosen_format(arguments.batch) == "table"),
        output_names_(batch.sources().files()),
        budget_(task.detect_task(), arguments.picture_folder.empty() ? 0 : task.detect_task().most_detections()),
        tracks_claim_(task.detect_task().ledger(), "tracks", budget::Hold::standing) {}

  void run() {
    const bool has_video = batch_.sources().has_video();
    if (!has_video) budget_.prepare_for(batch_.sources().files());
    if (!arguments_.picture_folder.empty()) make_folders(arguments_.picture_folder);
    stats_.finish_loading();
    const auto process_picture = [this](const BatchItem& item) { process(item); };
    batch_.after_frames([this] { finish_vehicles(); });
    if (!has_video) return batch_.run(process_picture);
    read_plates_in_video({batch_, output_names_, arguments_.video, arguments_.vehicles, arguments_.picture_folder,
                          prints_table_, task_, budget_, stats_, process_picture});
  }

 private:
  void process(const BatchItem& item) {
    if (item.frame && !vehicles_) follow_vehicles(item);
    const media::Picture picture(item.path);
    const budget::Claim for_saving = budget_.admit(picture);
    const PlatesResult result{item.source, item.frame.value_or(0), picture.size(), task_.find(picture)};
    stats_.add_picture(task_.detect_task());
    stats_.add_time("crop and read", task_.reading_ns());
    if (vehicles_) {
      vehicles_->watch().add_picture(picture, {item.frame.value_or(0), item.seconds()}, result.plates, *vehicles_);
    } else {
      batch_.print_result(prints_table_ ? plates_as_table(result) : plates_as_json(result));
    }
    if (arguments_.picture_folder.empty()) return;
    const char* extension = picture.saved_format() == media::PictureFormat::png ? ".png" : ".jpg";
    media::save_annotated(picture, tasks::annotations_of(result.plates),
                          join_path(arguments_.picture_folder, item.stem(output_names_) + extension));
  }

  void follow_vehicles(const BatchItem& item) {
    tracks_claim_.resize(VehiclePrinter::memory_bytes(arguments_.vehicles));
    vehicles_.emplace(
        batch_, arguments_.vehicles, prints_table_,
        streams::HandledSource{.name = item.source, .stem = output_names_.stem(item.index), .is_piped = true});
  }

  void finish_vehicles() {
    if (!vehicles_) return;
    vehicles_->watch().finish(*vehicles_);
    vehicles_.reset();
    tracks_claim_.resize(0);
  }

  const PlatesArguments& arguments_;
  Batch& batch_;
  tasks::PlateTask& task_;
  RunStats& stats_;
  const bool prints_table_;
  const OutputNames output_names_;
  tasks::BatchBudget budget_;
  budget::Claim tracks_claim_;
  std::optional<VehiclePrinter> vehicles_;  // Of piped MJPEG.
};

int read_plates(const PlatesArguments& arguments) {
  Batch batch(arguments.batch, arguments.video);
  batch.require_apart_from_sources(arguments.picture_folder);
  RunStats stats;
  const tasks::PlateNetworks networks = tasks::load_plate_networks(arguments.detector, arguments.reader);
  tasks::PlateTask task(tasks::open_context(arguments.settings), networks, arguments.plates);
  print_warnings(task.warnings());
  PlatesRun(arguments, batch, task, stats).run();
  if (arguments.shows_stats) stats.print(task.detect_task().session());
  return batch.status();
}

void define_plates(Command& command) {
  auto& arguments = command.keep<PlatesArguments>();
  tasks::DetectOptions& detect = arguments.plates.detect;
  command.option("-m,--model", "DETECTOR", arguments.detector, "The network that finds plates")
      .shown_default("built in");
  add_reader_options(command, arguments.reader, arguments.plates.text);
  add_batch_options(command, arguments.batch, {"table", "jsonl"});
  command.option("--conf", "SCORE", detect.confidence, "Keep plates that score above this").range(0, 1);
  command.option("--iou", "OVERLAP", detect.nms.iou_threshold, "Drop a box that overlaps a better one by more")
      .range(0, 1);
  command.option("--max-det", "N", detect.nms.max_detections, "The most plates in a picture").range(1, 300);
  command.option("--classes", "N", detect.classes, "The class of plates, for a detector that finds other things too");
  command.option("--save", "DIR", arguments.picture_folder,
                 "Write the pictures and videos here, with their plates marked");
  add_vehicle_options(command, arguments.vehicles);
  add_video_options(command, arguments.video);
  add_resource_options(command, arguments.settings);
  add_stats_option(command, arguments.shows_stats);
  add_head_option(command, detect.head);
  add_picture_options(command, detect.picture);
  command.footer(
      "Examples:\n"
      "  thimble plates car.jpg\n"
      "  thimble plates --budget 16M --pattern '@@###@@' --save marked photos/\n"
      "  thimble plates --save-crops crops rtsp://camera/stream");
  command.action([&arguments] { return read_plates(arguments); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble plates", "Find licence plates and read them",
                                [](thimble::cli::Command& command) { thimble::cli::define_plates(command); });
}
