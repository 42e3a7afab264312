// The tasks that take a picture to boxes or to classes.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "python/options.h"
#include "python/picture.h"
#include "tasks/classify.h"
#include "tasks/detect.h"

namespace thimble::python {
namespace {

tasks::DetectOptions detect_options(const ModelOptions& about_model, float confidence, float iou,
                                    std::size_t max_detections, std::vector<int> classes,
                                    const std::vector<nb::bytes>& class_names, const nb::bytes& head, bool multi_label,
                                    bool agnostic_nms, int tile) {
  tasks::DetectOptions options{.confidence = confidence,
                               .nms = {iou, max_detections, agnostic_nms},
                               .multi_label = multi_label,
                               .classes = std::move(classes),
                               .labels = about_model.labels,
                               .picture = about_model.picture,
                               .tile_side = tile};
  for (const nb::bytes& name : class_names) options.class_names.push_back(string_of(name));
  options.head = inspect::parse_head_choice(string_of(head));
  return options;
}

// Flat, as NumPy takes them over.
struct Results {
  void add(const Detection& found, const vision::PredictedShapes& shapes) {
    const std::size_t object = scores.size();
    boxes.insert(boxes.end(), {found.x1, found.y1, found.x2, found.y2});
    scores.push_back(found.score);
    classes.push_back(found.class_index);
    for (const auto [x, y, score] : shapes.key_points(object)) points.insert(points.end(), {x, y, score});
    if (shapes.kind() == vision::Shapes::Kind::angle) {
      for (const auto [x, y] : shapes.corners(object)) points.insert(points.end(), {x, y});
    }
    if (shapes.kind() != vision::Shapes::Kind::mask) return;
    shapes.mask(object).list_runs([&](std::uint32_t count) { runs.push_back(count); });
    run_ends.push_back(static_cast<std::int64_t>(runs.size()));
  }

  nb::tuple as_tuple() && {
    return nb::make_tuple(array_of(std::move(boxes)), array_of(std::move(scores)), array_of(std::move(classes)),
                          size.width, size.height, array_of(std::move(points)), array_of(std::move(runs)),
                          array_of(std::move(run_ends)));
  }

  vision::Size size;
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<std::int32_t> classes;
  std::vector<float> points;  // Key points or corners.
  std::vector<std::uint32_t> runs;
  std::vector<std::int64_t> run_ends;  // For each mask.
};

Results find_in(tasks::DetectTask& task, const tasks::PictureSource& picture, float confidence, float iou) {
  Results results{picture.size()};
  for (const Detection& found : task.find(picture, confidence, iou)) results.add(found, task.shapes());
  return results;
}

// Those of the first pictures, as far as they go as one batch. It stops before one that fails, whose own call says why.
std::vector<Results> find_in_batch(tasks::DetectTask& task, std::span<const PictureArgument> pictures, float confidence,
                                   float iou) {
  std::vector<std::optional<media::Picture>> headers(pictures.size());
  std::vector<tasks::PictureSource> sources;
  std::vector<Results> results;
  const auto until_error = [](FunctionRef<void()> work) {
    try {
      work();
    } catch (const Error&) {
      return;
    }
  };
  until_error([&] {
    for (const PictureArgument& picture : pictures) sources.push_back(picture.source(headers[sources.size()]));
  });
  until_error([&] {
    for (const tasks::PictureSource& source : std::span(sources).first(task.run_ahead(sources)))
      results.push_back(find_in(task, source, confidence, iou));
  });
  return results;
}

class Detect {
 public:
  Detect(const Network& network, const tasks::Settings& settings, const tasks::DetectOptions& options)
      : task_([&] { return new_prepared<tasks::DetectTask>(network, settings, options); }) {}

  nb::list labels() const { return labels_of(task_.fixed_part().names()); }
  nb::list warnings() const { return texts(task_.fixed_part().warnings()); }

  nb::tuple find(nb::handle source, PixelFormat format, float confidence, float iou) {
    const PictureArgument picture(source, format);
    return task_
        .use([&](tasks::DetectTask& task) {
          std::optional<media::Picture> header;
          return find_in(task, picture.source(header), confidence, iou);
        })
        .as_tuple();
  }

  std::size_t most_in_batch() {
    return task_.use([](const tasks::DetectTask& task) { return task.most_ahead(); });
  }

  nb::list find_batch(const std::vector<std::pair<nb::object, PixelFormat>>& sources, float confidence, float iou) {
    std::vector<PictureArgument> pictures;
    pictures.reserve(sources.size());
    for (const auto& [source, format] : sources) pictures.emplace_back(source, format);
    nb::list list;
    for (Results& results :
         task_.use([&](tasks::DetectTask& task) { return find_in_batch(task, pictures, confidence, iou); }))
      list.append(std::move(results).as_tuple());
    return list;
  }

  // The kind, and the number of key points.
  nb::tuple shapes() const {
    const vision::ExtraFields& fields = task_.fixed_part().head().extras();
    return nb::make_tuple(fields.kind, fields.per_point > 0 ? fields.count / fields.per_point : 0);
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
  nb::enum_<vision::Shapes::Kind>(module, "Shapes")
      .value("none", vision::Shapes::Kind::none)
      .value("masks", vision::Shapes::Kind::mask)
      .value("keypoints", vision::Shapes::Kind::key_points)
      .value("corners", vision::Shapes::Kind::angle);
  nb::class_<tasks::DetectOptions>(module, "DetectOptions").def_static("make", detect_options);
  nb::class_<Detect>(module, "Detect")
      .def(nb::init<const Network&, const tasks::Settings&, const tasks::DetectOptions&>())
      .def("labels", &Detect::labels)
      .def("warnings", &Detect::warnings)
      .def("shapes", &Detect::shapes)
      .def("find", &Detect::find)
      .def("most_in_batch", &Detect::most_in_batch)
      .def("find_batch", &Detect::find_batch);
  nb::class_<Classify>(module, "Classify")
      .def(nb::init<const Network&, const tasks::Settings&, const ModelOptions&, std::size_t>())
      .def("labels", &Classify::labels)
      .def("warnings", &Classify::warnings)
      .def("classify", &Classify::classify);
}

}  // namespace thimble::python
