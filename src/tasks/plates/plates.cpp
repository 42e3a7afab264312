#include "tasks/plates/plates.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "tasks/plates/built_in.h"

namespace thimble::tasks {
namespace {

// More plates than this take more passes over the picture, not more memory.
constexpr std::size_t kCropsPerPass = 6;

// Part of a long plate can pass for a short one, and overlaps the whole too little for suppression.
bool is_same_plate(const vision::Box& a, const vision::Box& b) {
  constexpr float kMostlyInside = 0.8F;
  return vision::shared_area(a, b) > kMostlyInside * std::min(a.area(), b.area());
}

}  // namespace

PlateNetworks load_plate_networks(const std::optional<std::string>& detector,
                                  const std::optional<std::string>& reader) {
  return {model::load_network(detector ? *detector : built_in_plate_detector()),
          model::load_network(reader ? *reader : built_in_plate_reader())};
}

PlateTask::PlateTask(const Context& context, const PlateNetworks& networks, const PlateOptions& options)
    : detect_(context, networks.detector, options.detect),
      text_(context, networks.reader, options.text),
      crops_(kCropsPerPass),
      crops_claim_(context.ledger(), "plates", budget::Hold::standing,
                   kCropsPerPass * vision::Crop::memory_bytes(text_.input_size()) +
                       detect_.most_detections() * sizeof(Sighting)) {
  detect_.expect_second_pass();
  warnings_.assign(detect_.assumptions().begin(), detect_.assumptions().end());
}

void PlateTask::list_sightings(std::span<const Detection> detections) {
  sightings_.clear();
  sightings_.reserve(detections.size());
  for (const Detection& found : detections) {
    const vision::Box box{found.x1, found.y1, found.x2, found.y2};
    const auto is_same = [&](const Sighting& better) { return is_same_plate(better.box, box); };
    if (std::ranges::none_of(sightings_, is_same)) sightings_.push_back({box, found.score});
  }
}

std::span<const Sighting> PlateTask::find(const PictureSource& source, std::optional<float> confidence) {
  list_sightings(detect_.find(source, confidence));
  const Stopwatch reading;
  for (std::size_t first = 0; first < sightings_.size(); first += kCropsPerPass) {
    const std::size_t count = std::min(kCropsPerPass, sightings_.size() - first);
    for (std::size_t i = 0; i < count; ++i)
      crops_[i].aim(vision::region_of(sightings_[first + i].box, text_.margin(), source.size()), text_.input_size());
    vision::cut_crops(*source.full_rows(), std::span(crops_).first(count));
    for (std::size_t i = 0; i < count; ++i) sightings_[first + i].reading = text_.read(crops_[i].view());
  }
  reading_ns_ = reading.elapsed_ns();
  return sightings_;
}

}  // namespace thimble::tasks
