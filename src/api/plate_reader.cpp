#include "thimble/plate_reader.h"

#include "api/conversions.h"
#include "api/states.h"

namespace thimble {
namespace {

std::optional<std::string> unless_empty(const std::string& path) {
  return path.empty() ? std::nullopt : std::optional(path);
}

tasks::PlateOptions task_options(const PlateReaderOptions& options, const ModelOptions& about_detector) {
  tasks::PlateOptions result{.detect = api::detect_options({.confidence = options.confidence}, about_detector)};
  result.text.alphabet = options.alphabet;
  if (!options.pattern.empty()) result.text.pattern = tasks::PlatePattern(options.pattern);
  return result;
}

}  // namespace

PlateReader::State::State(const PlateReaderOptions& options, const tasks::Settings& settings,
                          const ModelOptions& about_detector)
    : task(tasks::open_context(settings),
           tasks::load_plate_networks(unless_empty(options.detector_path), unless_empty(options.reader_path)),
           task_options(options, about_detector)) {}

std::span<const Plate> PlateReader::State::read(const tasks::PictureSource& source) {
  plates.clear();
  for (const tasks::Sighting& sighting : task.find(source)) plates.push_back(api::plate_of(sighting, sighting.reading));
  return plates;
}

PlateReader::PlateReader(const PlateReaderOptions& options, const Resources& resources)
    : PlateReader(options, resources, ModelOptions()) {}

PlateReader::PlateReader(const PlateReaderOptions& options, const Resources& resources,
                         const ModelOptions& about_detector)
    : PlateReader(options, resources, about_detector, Precision::full) {}

PlateReader::PlateReader(const PlateReaderOptions& options, const Resources& resources,
                         const ModelOptions& about_detector, Precision precision)
    : PlateReader(options, resources, about_detector, precision, Device::cpu) {}

PlateReader::PlateReader(const PlateReaderOptions& options, const Resources& resources,
                         const ModelOptions& about_detector, Precision precision, Device device)
    : state_(std::make_unique<State>(options, api::settings_of(resources, precision, device), about_detector)) {}

PlateReader::PlateReader(PlateReader&&) noexcept = default;
PlateReader& PlateReader::operator=(PlateReader&&) noexcept = default;
PlateReader::~PlateReader() = default;

std::span<const Plate> PlateReader::read(const PixelView& pixels) { return state_->read(pixels); }

std::span<const Plate> PlateReader::read_file(const std::string& path) { return state_->read(media::Picture(path)); }

std::span<const Plate> PlateReader::read_encoded(std::span<const std::byte> bytes) {
  return state_->read(media::Picture(bytes));
}

std::span<const Plate> PlateReader::read_frame(const Frame& frame) { return state_->read(*frame.state_->kept.decoded); }

std::span<const std::string> PlateReader::warnings() const { return state_->task.warnings(); }

}  // namespace thimble
