// Plates in a picture, and vehicles in a video.
#include <nanobind/stl/optional.h>

#include "python/options.h"
#include "python/picture.h"
#include "streams/vehicle_watch.h"
#include "tasks/plates/built_in.h"
#include "tasks/plates/plates.h"

namespace thimble::python {
namespace {

using tasks::Sighting;

nb::tuple plate_of(const Sighting& sighting, const tasks::PlateText& reading) {
  const vision::Box& box = sighting.box;
  return nb::make_tuple(text(reading.text), reading.confidence, sighting.score,
                        nb::make_tuple(box.x1, box.y1, box.x2, box.y2));
}

class Plates {
 public:
  Plates(const Network& detector, const Network& reader, const tasks::Settings& settings, float confidence,
         const nb::bytes& alphabet, const nb::bytes& pattern)
      : task_([&, symbols = string_of(alphabet), forms = string_of(pattern)] {
          tasks::PlateOptions options{.detect = {.confidence = confidence}};
          options.text.alphabet = symbols;
          if (!forms.empty()) options.text.pattern = tasks::PlatePattern(forms);
          return new tasks::PlateTask(tasks::open_context(settings), {detector.loaded, reader.loaded}, options);
        }) {}

  nb::list warnings() const { return texts(task_.fixed_part().warnings()); }

  std::vector<Sighting> sightings_in(nb::handle source, PixelFormat format = PixelFormat::rgb) {
    const PictureArgument picture(source, format);
    std::vector<Sighting> sightings;
    task_.use([&](tasks::PlateTask& task) {
      picture.open([&](const tasks::PictureSource& opened) {
        const std::span<const Sighting> found = task.find(opened);
        sightings.assign(found.begin(), found.end());
      });
    });
    return sightings;
  }

  nb::list read(nb::handle source, PixelFormat format) {
    nb::list plates;
    for (const Sighting& sighting : sightings_in(source, format)) plates.append(plate_of(sighting, sighting.reading));
    return plates;
  }

 private:
  Exclusive<tasks::PlateTask> task_;
};

// Each call returns the vehicles that are due.
class VehicleWatch {
 public:
  VehicleWatch(bool is_live, std::optional<bool> early, float text_confidence, double gap_seconds,
               double repeat_seconds)
      : watch_({.tracker = {.least_confidence = text_confidence,
                            .gap_seconds = gap_seconds,
                            .repeat_seconds = repeat_seconds},
                .reports_early = early},
               is_live) {}

  nb::list add_frame(Plates& plates, nb::handle source) {
    nb::list vehicles;
    const auto& frame = nb::cast<const streams::KeptFrame&>(source);
    if (frame.still_seconds > 0) watch_.pass_still_time(frame.still_seconds);
    watch_.add_frame(*frame.decoded, plates.sightings_in(source),
                     [&](const streams::Vehicle& vehicle) { add(vehicles, vehicle); });
    return vehicles;
  }

  bool is_unsettled() const { return watch_.is_unsettled(); }

  nb::list finish() {
    nb::list vehicles;
    watch_.finish([&](const streams::Vehicle& vehicle) { add(vehicles, vehicle); });
    return vehicles;
  }

 private:
  static void add(nb::list& vehicles, const streams::Vehicle& vehicle) {
    vehicles.append(nb::make_tuple(plate_of(vehicle.best, vehicle.plate), vehicle.best_seen.frame,
                                   vehicle.first_seen.seconds, vehicle.last_seen.seconds, vehicle.sightings));
  }

  streams::VehicleWatch watch_;
};

nb::bytes bytes_of(const std::string& path) { return nb::bytes(path.data(), path.size()); }

}  // namespace

void define_plates(nb::module_& module) {
  module.def("built_in_plate_detector", [] { return bytes_of(tasks::built_in_plate_detector()); });
  module.def("built_in_plate_reader", [] { return bytes_of(tasks::built_in_plate_reader()); });
  nb::class_<Plates>(module, "Plates")
      .def(
          nb::init<const Network&, const Network&, const tasks::Settings&, float, const nb::bytes&, const nb::bytes&>())
      .def("warnings", &Plates::warnings)
      .def("read", &Plates::read);
  nb::class_<VehicleWatch>(module, "VehicleWatch")
      .def(nb::init<bool, std::optional<bool>, float, double, double>(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg())
      .def("add_frame", &VehicleWatch::add_frame)
      .def("is_unsettled", &VehicleWatch::is_unsettled)
      .def("finish", &VehicleWatch::finish);
}

}  // namespace thimble::python
