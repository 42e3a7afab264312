// The task that takes a picture to values for each of its pixels.
#include "tasks/dense.h"

#include "python/options.h"
#include "python/picture.h"

namespace thimble::python {
namespace {

class Dense {
 public:
  Dense(const Network& network, const tasks::Settings& settings, const ModelOptions& about_model,
        const nb::bytes& output, const nb::bytes& kind)
      : task_([&, options = tasks::DenseOptions{string_of(output), string_of(kind), about_model.picture}] {
          return new_prepared<tasks::DenseTask>(network, settings, options);
        }) {}

  nb::list warnings() const { return texts(task_.fixed_part().warnings()); }

  // The values, and their height and width.
  nb::tuple map(nb::handle source, PixelFormat format) {
    const PictureArgument picture(source, format);
    std::vector<float> values;
    vision::Size size;
    task_.use([&](tasks::DenseTask& task) {
      picture.open([&](const tasks::PictureSource& opened) {
        size = task.result_size(opened.size());
        task.map(opened, [&](std::span<const float> row) {
          values.reserve(row.size() * size.height);
          values.insert(values.end(), row.begin(), row.end());
        });
      });
    });
    return nb::make_tuple(array_of(std::move(values)), size.height, size.width);
  }

  void save(nb::handle source, PixelFormat format, const nb::bytes& path) {
    const PictureArgument picture(source, format);
    task_.use([&, target = string_of(path)](tasks::DenseTask& task) {
      picture.open([&](const tasks::PictureSource& opened) { task.save(opened, target); });
    });
  }

 private:
  Exclusive<tasks::DenseTask> task_;
};

}  // namespace

void define_dense(nb::module_& module) {
  nb::class_<Dense>(module, "Dense")
      .def(nb::init<const Network&, const tasks::Settings&, const ModelOptions&, const nb::bytes&, const nb::bytes&>())
      .def("warnings", &Dense::warnings)
      .def("map", &Dense::map)
      .def("save", &Dense::save);
}

}  // namespace thimble::python
