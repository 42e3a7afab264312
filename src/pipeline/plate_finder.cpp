#include "pipeline/plate_finder.h"

#include <algorithm>

#include "base/error.h"
#include "media/scratch_file.h"

namespace thimble::pipeline {
namespace {

// More plates than this take more passes over the picture, not more memory.
constexpr std::size_t kCropsPerPass = 6;

// Under a budget the reader takes its leanest plan: the detector does far more work, and makes better use of a byte.
Settings reader_settings(Settings settings) {
  if (settings.budget_bytes > 0 && !settings.choice) settings.choice = plan::Dials();
  settings.accelerator = nullptr;
  return settings;
}

Settings with_companion(Settings settings, Session& companion) {
  settings.companion = &companion;
  return settings;
}

// Part of a long plate can pass for a short one, and overlaps the whole too little for suppression.
bool is_same_plate(const vision::Box& a, const vision::Box& b) {
  constexpr float kMostlyInside = 0.8F;
  const float width = std::max(std::min(a.x2, b.x2) - std::max(a.x1, b.x1), 0.0F);
  const float height = std::max(std::min(a.y2, b.y2) - std::max(a.y1, b.y1), 0.0F);
  return width * height > kMostlyInside * std::min(a.width() * a.height(), b.width() * b.height());
}

}  // namespace

PlateFinder::PlateFinder(NetworkPtr detector, const NetworkPtr& reader, const Settings& settings,
                         const PlateOptions& options)
    : most_plates_(options.finder.nms.max_detections),
      reader_(reader, reader_settings(settings), options.reader),
      detector_(std::move(detector), with_companion(settings, reader_.session()), options.finder),
      crops_(kCropsPerPass) {}

std::size_t PlateFinder::reading_bytes() const {
  return kCropsPerPass * vision::Crop::memory_bytes(reader_.input_size()) + reader_.buffer_bytes() +
         most_plates_ * sizeof(vision::Sighting);
}

std::size_t PlateFinder::reading_bytes(const media::Picture& picture, std::size_t caller_bytes) {
  // The crops stay allocated while the next picture is decoded for the detector.
  const std::size_t first_pass_bytes = picture.decoding_bytes(detector_.runner().letterbox_for(picture.size()));
  return reading_bytes() + std::max({first_pass_bytes, picture.full_decoding_bytes(), caller_bytes});
}

std::span<const vision::Sighting> PlateFinder::find(const media::Picture& picture, std::size_t caller_bytes) {
  detector_.runner().keep_free(reading_bytes(picture, caller_bytes));
  return read(detector_.find(picture), picture.size(), [&] { return picture.full_rows(media::scratch_folder()); });
}

std::span<const vision::Sighting> PlateFinder::find(const PixelView& pixels) {
  const PixelView view = vision::checked_view(pixels);
  PictureRunner& runner = detector_.runner();
  runner.keep_free(reading_bytes() + vision::LetterboxRows::memory_bytes(runner.input_size().width) +
                   3 * static_cast<std::size_t>(view.width));
  return read(detector_.find(view), {view.width, view.height},
              [&]() -> std::unique_ptr<RowSource> { return std::make_unique<vision::ViewRows>(view); });
}

std::span<const vision::Sighting> PlateFinder::read(std::span<const Detection> detections, vision::Size size,
                                                    OpenRows open_rows) {
  sightings_.clear();
  sightings_.reserve(detections.size());
  for (const Detection& found : detections) {
    const vision::Box box{found.x1, found.y1, found.x2, found.y2};
    const auto is_same = [&](const vision::Sighting& better) { return is_same_plate(better.box, box); };
    if (std::ranges::none_of(sightings_, is_same)) sightings_.push_back({box, found.score});
  }
  for (std::size_t first = 0; first < sightings_.size(); first += kCropsPerPass) {
    const std::size_t count = std::min(kCropsPerPass, sightings_.size() - first);
    for (std::size_t i = 0; i < count; ++i)
      crops_[i].aim(vision::region_of(sightings_[first + i].box, reader_.margin(), size), reader_.input_size());
    vision::cut_crops(*open_rows(), std::span(crops_).first(count));
    for (std::size_t i = 0; i < count; ++i) sightings_[first + i].reading = reader_.read(crops_[i].view());
  }
  return sightings_;
}

}  // namespace thimble::pipeline
