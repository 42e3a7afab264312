#include "thimble/plate_reader.h"

#include <vector>

#include "pipeline/plate_finder.h"
#include "pipeline/plate_models.h"

namespace thimble {
namespace {

pipeline::PlateFinder make_finder(const PlateReaderOptions& options, const Resources& resources) {
  pipeline::PlateOptions plates{.finder = {.confidence = options.confidence}, .reader = {.alphabet = options.alphabet}};
  if (!options.pattern.empty()) plates.reader.pattern = vision::PlatePattern(options.pattern);
  const std::string& detector = options.detector_path;
  const std::string& reader = options.reader_path;
  return {model::load_network(detector.empty() ? pipeline::built_in_plate_detector() : detector),
          model::load_network(reader.empty() ? pipeline::built_in_plate_reader() : reader),
          {.budget_bytes = resources.budget_bytes, .threads = resources.threads},
          plates};
}

}  // namespace

struct PlateReader::State {
  std::span<const Plate> publish(std::span<const vision::Sighting> sightings) {
    plates.clear();
    for (const auto& [box, score, reading] : sightings)
      plates.push_back({reading.text, reading.confidence, score, box.x1, box.y1, box.x2, box.y2});
    return plates;
  }

  pipeline::PlateFinder finder;
  std::vector<Plate> plates;
};

PlateReader::PlateReader(const PlateReaderOptions& options, const Resources& resources)
    : state_(new State{make_finder(options, resources), {}}) {}

PlateReader::PlateReader(PlateReader&&) noexcept = default;
PlateReader& PlateReader::operator=(PlateReader&&) noexcept = default;
PlateReader::~PlateReader() = default;

std::span<const Plate> PlateReader::read(const PixelView& pixels) {
  return state_->publish(state_->finder.find(pixels));
}

std::span<const Plate> PlateReader::read_file(const std::string& path) {
  return state_->publish(state_->finder.find(media::Picture(path)));
}

std::span<const Plate> PlateReader::read_encoded(std::span<const std::byte> bytes) {
  return state_->publish(state_->finder.find(media::Picture(bytes)));
}

}  // namespace thimble
