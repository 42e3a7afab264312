// thimble plates. It is a program of its own, so that its code counts towards no other command's budget.
#include "base/error.h"
#include "base/paths.h"
#include "cli/batch.h"
#include "cli/detection_files.h"
#include "cli/gpu.h"
#include "cli/model_options.h"
#include "cli/output_names.h"
#include "cli/picture_budget.h"
#include "cli/plates_output.h"
#include "cli/plates_video.h"
#include "cli/reader_options.h"
#include "cli/run_stats.h"
#include "media/annotate.h"
#include "pipeline/plate_finder.h"
#include "pipeline/plate_models.h"

namespace thimble::cli {
namespace {

constexpr std::size_t kUsualMostPlates = 50;

struct PlatesArguments {
  std::optional<std::string> detector;
  std::optional<std::string> reader;
  BatchOptions batch{.takes_video = true};
  VideoOptions video;
  VehicleOptions vehicles;
  pipeline::PlateOptions plates;
  pipeline::Settings settings;
  DeviceChoice device = DeviceChoice::cpu;
  PictureFlags picture;
  std::string picture_folder;
  bool shows_stats = false;
};

pipeline::PlateFinder make_finder(PlatesArguments& arguments, Gpu& gpu) {
  pipeline::PlateOptions options = arguments.plates;
  options.finder.picture = arguments.picture.resolve();
  const model::NetworkPtr detector =
      model::load_network(arguments.detector ? *arguments.detector : pipeline::built_in_plate_detector());
  if (tries_gpu(arguments.device, arguments.settings))
    gpu = move_to_gpu(arguments.device, detector, options.finder, arguments.settings);
  return {detector, model::load_network(arguments.reader ? *arguments.reader : pipeline::built_in_plate_reader()),
          arguments.settings, options};
}

class PlatesRun {
 public:
  PlatesRun(const PlatesArguments& arguments, const Batch& batch, pipeline::PlateFinder& finder, RunStats& stats)
      : arguments_(arguments),
        batch_(batch),
        finder_(finder),
        stats_(stats),
        output_names_(batch.pictures()),
        budget_(finder.detector().runner(), [this](const media::Picture& picture) {
          return finder_.reading_bytes(picture, saving_bytes(picture));
        }) {}

  int run() {
    if (!batch_.has_video()) budget_.prepare_for(batch_.pictures());
    if (!arguments_.picture_folder.empty()) make_folders(arguments_.picture_folder);
    stats_.finish_loading();
    const auto process_picture = [this](const BatchItem& item, Print print_text) { process(item, print_text); };
    if (!batch_.has_video()) return batch_.run(process_picture);
    return read_plates_in_video({batch_, arguments_.video, arguments_.vehicles, finder_, stats_, process_picture});
  }

 private:
  std::size_t saving_bytes(const media::Picture& picture) const {
    if (arguments_.picture_folder.empty()) return 0;
    return save_picture_bytes(picture, arguments_.plates.finder.nms.max_detections);
  }

  void process(const BatchItem& item, Print print_text) {
    const media::Picture picture(item.path);
    budget_.prepare_for(picture);
    const Stopwatch finding;
    const PlatesResult result{item.source, 0, picture.size(), finder_.find(picture, saving_bytes(picture))};
    const pipeline::PictureRunner& runner = finder_.detector().runner();
    stats_.add_picture(runner);
    stats_.add_time("crop and read", finding.elapsed_ns() - runner.times().input_ns - runner.times().network_ns);
    print_text(arguments_.vehicles.prints_table ? plates_as_table(result) : plates_as_json(result));
    if (!arguments_.picture_folder.empty()) save(picture, result.plates, output_names_.stem(item.index));
  }

  void save(const media::Picture& picture, std::span<const vision::Sighting> plates, const std::string& stem) const {
    std::vector<media::Annotation> annotations;
    for (const auto& [box, score, reading] : plates) {
      const std::string label = reading.text.empty() ? "unread" : reading.text;
      annotations.push_back({box.x1, box.y1, box.x2, box.y2, 0, label, reading.confidence});
    }
    const std::string name = stem + (picture.format() == media::PictureFormat::png ? ".png" : ".jpg");
    media::save_annotated(picture, annotations, join_path(arguments_.picture_folder, name));
  }

  const PlatesArguments& arguments_;
  const Batch& batch_;
  pipeline::PlateFinder& finder_;
  RunStats& stats_;
  const OutputNames output_names_;
  PictureBudget budget_;
};

int read_plates(PlatesArguments& arguments) {
  const Batch batch(arguments.batch);
  arguments.vehicles.prints_table = chosen_format(arguments.batch) == "table";
  if (batch.has_video() && !arguments.picture_folder.empty())
    print_warning("--save writes only JPEG and PNG pictures; for the vehicles of a video, use --save-crops");
  require_apart_from_sources(arguments.picture_folder, batch.pictures());
  RunStats stats;
  Gpu gpu;
  pipeline::PlateFinder finder = make_finder(arguments, gpu);
  const int status = PlatesRun(arguments, batch, finder, stats).run();
  if (arguments.shows_stats) stats.print();
  return status;
}

void define_plates(Command& command) {
  auto& arguments = command.keep<PlatesArguments>();
  pipeline::FinderOptions& finder = arguments.plates.finder;
  finder.nms.max_detections = kUsualMostPlates;
  command.option("-m,--model", "DETECTOR", arguments.detector, "The network that finds plates")
      .shown_default("built in");
  add_reader_options(command, arguments.reader, arguments.plates.reader);
  add_batch_options(command, arguments.batch, {"table", "jsonl"});
  command.option("--conf", "SCORE", finder.confidence, "Keep plates that the detector scores above this").range(0, 1);
  command.option("--iou", "OVERLAP", finder.nms.iou_threshold, "Drop a box that overlaps a better one by more")
      .range(0, 1);
  command.option("--max-det", "N", finder.nms.max_detections, "The most plates in a picture").range(1, 300);
  command.option("--classes", "N", finder.classes, "The class of plates, for a detector that finds other things too");
  command.option("--save", "DIR", arguments.picture_folder, "Write the pictures here, with their plates marked");
  add_vehicle_options(command, arguments.vehicles);
  add_video_options(command, arguments.video);
  add_resource_options(command, arguments.settings, arguments.device);
  add_stats_option(command, arguments.shows_stats);
  add_head_option(command, finder.head);
  arguments.picture.add_to(command);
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
