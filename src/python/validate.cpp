// A detector's accuracy.
#include "tasks/validate/validate.h"

#include <nanobind/stl/vector.h>

#include "python/options.h"

namespace thimble::python {
namespace {

// A data set takes minutes, and Ctrl-C must not wait for that.
void look_for_signals(std::size_t /*done*/, std::size_t /*total*/) {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// With `other`, `sources` are pictures. Otherwise the only one is a data set.
nb::tuple validate(const Network& network, const Network* other, const tasks::Settings& settings,
                   const tasks::DetectOptions& options, const std::vector<nb::bytes>& sources,
                   const nb::bytes& images) {
  std::vector<std::string> paths(sources.size());
  std::ranges::transform(sources, paths.begin(), string_of);
  const std::string images_folder = string_of(images);
  Accuracy accuracy;
  {
    const WithoutGil released;
    const tasks::Context context = tasks::open_context(settings);
    const auto progress = &look_for_signals;
    accuracy = other != nullptr
                   ? tasks::measure_agreement(context, network.loaded, other->loaded, options, paths, progress)
                   : tasks::validate(context, network.loaded, options, paths.at(0), images_folder, progress);
  }
  nb::list classes;
  for (const ClassAccuracy& each : accuracy.classes)
    classes.append(nb::make_tuple(each.class_index, text(each.label), each.instances, each.map50, each.map50_95));
  const std::optional<ShapeAccuracy>& shapes = accuracy.shapes;
  return nb::make_tuple(
      accuracy.map50, accuracy.map50_95, accuracy.pictures, accuracy.instances, classes, texts(accuracy.warnings),
      shapes ? nb::object(nb::make_tuple(text(shapes->kind), shapes->map50, shapes->map50_95)) : nb::none());
}

}  // namespace

void define_validate(nb::module_& module) {
  module.def("validate", validate, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace thimble::python
