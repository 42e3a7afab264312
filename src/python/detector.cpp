// The tasks that take a picture to boxes or to classes.
#include <nanobind/stl/vector.h>

#include "python/options.h"
#include "python/picture.h"
#include "tasks/classify.h"
#include "tasks/detect.h"

namespace thimble::python {
namespace {

// Refuses a budget that cannot work, unless the input size is still to be seen.
template <class Task, class Options>
Task* new_prepared(const Network& network, const tasks::Settings& settings, const Options& options) {
  auto task = std::make_unique<Task>(tasks::Context(settings), network.loaded, options);
  task->prepare_if_size_is_known();
  return task.release();
}

tasks::DetectOptions detect_options(const ModelOptions& about_model, float confidence, float iou,
                                    std::size_t max_detections, std::vector<int> classes,
                                    const std::vector<nb::bytes>& class_names, const nb::bytes& head, bool multi_label,
                                    bool agnostic_nms) {
  tasks::DetectOptions options{.confidence = confidence,
                               .nms = {iou, max_detections, agnostic_nms},
                               .multi_label = multi_label,
                               .classes = std::move(classes),
                               .labels = about_model.labels,
                               .picture = about_model.picture};
  for (const nb::bytes& name : class_names) options.class_names.push_back(string_of(name));
  if (head.size() > 0) options.head = inspect::parse_head_kind(string_of(head));
  return options;
}

class Detect {
 public:
  Detect(const Network& network, const tasks::Settings& settings, const tasks::DetectOptions& options)
      : task_([&] { return new_prepared<tasks::DetectTask>(network, settings, options); }) {}

  nb::list labels() const { return labels_of(task_.fixed_part().names()); }
  nb::list warnings() const { return texts(task_.fixed_part().warnings()); }

  nb::tuple find(nb::handle source, PixelFormat format) {
    const PictureArgument picture(source, format);
    std::vector<float> boxes;
    std::vector<float> scores;
    std::vector<std::int32_t> classes;
    const vision::Size size = task_.use([&](tasks::DetectTask& task) {
      return picture.open([&](const tasks::PictureSource& opened) {
        for (const Detection& found : task.find(opened)) {
          boxes.insert(boxes.end(), {found.x1, found.y1, found.x2, found.y2});
          scores.push_back(found.score);
          classes.push_back(found.class_index);
        }
      });
    });
    return nb::make_tuple(array_of(std::move(boxes)), array_of(std::move(scores)), array_of(std::move(classes)),
                          size.width, size.height);
  }

 private:
  Exclusive<tasks::DetectTask> task_;
};

class Classify {
 public:
  Classify(const Network& network, const tasks::Settings& settings, const ModelOptions& about_model, std::size_t top_k)
      : task_([&] {
          return new_prepared<tasks::ClassifyTask>(
              network, settings, tasks::ClassifyOptions{top_k, about_model.labels, about_model.picture});
        }) {}

  nb::list labels() const { return labels_of(task_.fixed_part().names()); }
  nb::list warnings() const { return texts(task_.fixed_part().warnings()); }

  nb::tuple classify(nb::handle source, PixelFormat format) {
    const PictureArgument picture(source, format);
    std::vector<float> scores;
    std::vector<std::int32_t> classes;
    task_.use([&](tasks::ClassifyTask& task) {
      picture.open([&](const tasks::PictureSource& opened) {
        for (const ClassScore& each : task.classify(opened)) {
          scores.push_back(each.score);
          classes.push_back(each.class_index);
        }
      });
    });
    return nb::make_tuple(array_of(std::move(scores)), array_of(std::move(classes)));
  }

 private:
  Exclusive<tasks::ClassifyTask> task_;
};

}  // namespace

void define_detector(nb::module_& module) {
  nb::enum_<PixelFormat>(module, "PixelFormat")
      .value("rgb", PixelFormat::rgb)
      .value("bgr", PixelFormat::bgr)
      .value("grey", PixelFormat::grey)
      .value("rgba", PixelFormat::rgba)
      .value("bgra", PixelFormat::bgra)
      .value("nv12", PixelFormat::nv12)
      .value("i420", PixelFormat::i420)
      .value("yuyv", PixelFormat::yuyv);
  nb::class_<tasks::DetectOptions>(module, "DetectOptions").def_static("make", detect_options);
  nb::class_<Detect>(module, "Detect")
      .def(nb::init<const Network&, const tasks::Settings&, const tasks::DetectOptions&>())
      .def("labels", &Detect::labels)
      .def("warnings", &Detect::warnings)
      .def("find", &Detect::find);
  nb::class_<Classify>(module, "Classify")
      .def(nb::init<const Network&, const tasks::Settings&, const ModelOptions&, std::size_t>())
      .def("labels", &Classify::labels)
      .def("warnings", &Classify::warnings)
      .def("classify", &Classify::classify);
}

}  // namespace thimble::python
