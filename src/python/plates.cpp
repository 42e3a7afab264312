// Plates in a picture, and vehicles in a video.
#include "pipeline/plate_finder.h"
#include "pipeline/plate_models.h"
#include "python/network.h"
#include "python/picture.h"
#include "video/frame_rows.h"

namespace thimble::python {
namespace {

using pipeline::PlateFinder;
using vision::Sighting;

nb::tuple plate_of(const Sighting& sighting, const vision::PlateText& reading) {
  const vision::Box& box = sighting.box;
  return nb::make_tuple(text(reading.text), reading.confidence, sighting.score,
                        nb::make_tuple(box.x1, box.y1, box.x2, box.y2));
}

std::span<const Sighting> find_in_frame(PlateFinder& finder, const video::Frame& frame) {
  pipeline::PictureRunner& runner = finder.detector().runner();
  const std::size_t row_bytes = 3 * static_cast<std::size_t>(frame.size().width);
  runner.keep_free(finder.reading_bytes() + media::usual_decoding_bytes(runner.input_size()) + row_bytes);
  video::FrameRows rows(frame);
  return finder.read(finder.detector().find(rows), frame.size(),
                     [&]() -> std::unique_ptr<RowSource> { return std::make_unique<video::FrameRows>(frame); });
}

class Reader {
 public:
  Reader(const Network& detector, const Network& reader, std::size_t budget_bytes, int threads, float confidence,
         const nb::bytes& alphabet, const nb::bytes& pattern)
      : finder_([&, symbols = string_of(alphabet), forms = string_of(pattern)] {
          pipeline::PlateOptions options{.finder = {.confidence = confidence}, .reader = {.alphabet = symbols}};
          if (!forms.empty()) options.reader.pattern = vision::PlatePattern(forms);
          return new PlateFinder(detector.loaded, reader.loaded, {.budget_bytes = budget_bytes, .threads = threads},
                                 options);
        }) {}

  std::vector<Sighting> sightings_in(nb::handle source, bool is_bgr) {
    const PictureArgument picture(source, is_bgr);
    std::vector<Sighting> sightings;
    const auto keep = [&](std::span<const Sighting> found) { sightings.assign(found.begin(), found.end()); };
    finder_.use([&](PlateFinder& finder) {
      picture.visit([&](const auto& still) { keep(finder.find(still)); },
                    [&](const video::Frame& frame) { keep(find_in_frame(finder, frame)); });
    });
    return sightings;
  }

  nb::list read(nb::handle source, bool is_bgr) {
    nb::list plates;
    for (const Sighting& sighting : sightings_in(source, is_bgr)) plates.append(plate_of(sighting, sighting.reading));
    return plates;
  }

 private:
  Exclusive<PlateFinder> finder_;
};

// Each call returns the vehicles that are due.
class Tracker {
 public:
  Tracker(bool reports_early, float least_confidence, double gap_seconds, double repeat_seconds)
      : tracker_({reports_early, least_confidence, gap_seconds, repeat_seconds}) {}

  nb::list update(Reader& reader, nb::handle source) {
    const video::Frame& frame = *nb::cast<const Frame&>(source).decoded;
    nb::list vehicles;
    tracker_.update(
        {frame.number, frame.seconds}, frame.size(), reader.sightings_in(source, false),
        [](const Sighting&, vision::Crop&) {}, [&](const vision::Vehicle& vehicle) { add(vehicles, vehicle); });
    return vehicles;
  }

  nb::list finish() {
    nb::list vehicles;
    tracker_.finish([&](const vision::Vehicle& vehicle) { add(vehicles, vehicle); });
    return vehicles;
  }

 private:
  static void add(nb::list& vehicles, const vision::Vehicle& vehicle) {
    vehicles.append(nb::make_tuple(plate_of(vehicle.best, vehicle.plate), vehicle.best_seen.frame,
                                   vehicle.first_seen.seconds, vehicle.last_seen.seconds, vehicle.sightings));
  }

  vision::Tracker tracker_;
};

nb::bytes bytes_of(const std::string& path) { return nb::bytes(path.data(), path.size()); }

}  // namespace

void define_plates(nb::module_& module) {
  module.def("built_in_plate_detector", [] { return bytes_of(pipeline::built_in_plate_detector()); });
  module.def("built_in_plate_reader", [] { return bytes_of(pipeline::built_in_plate_reader()); });
  nb::class_<Reader>(module, "Reader")
      .def(nb::init<const Network&, const Network&, std::size_t, int, float, const nb::bytes&, const nb::bytes&>())
      .def("read", &Reader::read);
  nb::class_<Tracker>(module, "Tracker")
      .def(nb::init<bool, float, double, double>())
      .def("update", &Tracker::update)
      .def("finish", &Tracker::finish);
}

}  // namespace thimble::python
