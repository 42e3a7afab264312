// What is done with detections afterwards: following them, and drawing them.
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "base/error.h"
#include "media/annotate.h"
#include "media/picture_writer.h"
#include "python/picture.h"
#include "vision/stored_shapes.h"
#include "vision/tracker.h"

namespace thimble::python {
namespace {

template <class T>
using Flat = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

std::vector<Detection> detections_of(const Flat<float>& boxes, const Flat<float>& scores,
                                     const Flat<std::int32_t>& classes) {
  if (boxes.size() != 4 * scores.size() || classes.size() != scores.size())
    fail("there must be a box, a score and a class for each object");
  std::vector<Detection> detections(scores.size());
  for (std::size_t i = 0; i < detections.size(); ++i)
    detections[i] = {classes(i), scores(i), boxes(4 * i), boxes(4 * i + 1), boxes(4 * i + 2), boxes(4 * i + 3)};
  return detections;
}

// It is quick, so it keeps the GIL, which also makes threads take turns.
nb::object follow(vision::Tracker& tracker, const Flat<float>& boxes, const Flat<float>& scores,
                  const Flat<std::int32_t>& classes, double seconds) {
  const std::span<const std::int64_t> ids = tracker.update(detections_of(boxes, scores, classes), seconds);
  return array_of(std::vector(ids.begin(), ids.end()));
}

// Detections, ready to be drawn on their picture.
class Drawing {
 public:
  Drawing(int width, int height, const Flat<float>& boxes, const Flat<float>& scores, const Flat<std::int32_t>& classes,
          const std::vector<nb::bytes>& labels, const std::vector<std::int64_t>& tracks, const Flat<float>& key_points,
          const Flat<float>& corners, const std::vector<std::vector<std::uint32_t>>& masks)
      : size_{width, height},
        shapes_(scores.size(), points_of<KeyPoint>(key_points), points_of<Point>(corners), masks_of(masks)) {
    for (const Detection& found : detections_of(boxes, scores, classes)) {
      const std::size_t object = annotations_.size();
      annotations_.push_back({found.x1, found.y1, found.x2, found.y2, found.class_index, string_of(labels.at(object)),
                              found.score, tracks.empty() ? -1 : tracks.at(object), &shapes_, object});
    }
  }
  Drawing(const Drawing&) = delete;
  Drawing& operator=(const Drawing&) = delete;

  nb::object plot(nb::handle source, PixelFormat format) const {
    std::vector<std::uint8_t> samples;
    with_rows(source, format, [&](RowSource& rows) {
      const std::size_t row_bytes = std::size_t{3} * rows.width();
      samples.resize(row_bytes * rows.height());
      for (int y = 0; y < rows.height(); ++y) std::copy_n(rows.row(y), row_bytes, &samples[y * row_bytes]);
    });
    return array_of(std::move(samples));
  }

  void save(nb::handle source, PixelFormat format, const nb::bytes& path, bool as_png) const {
    with_rows(source, format, [&, target = string_of(path)](RowSource& rows) {
      media::write_picture(rows, as_png ? media::PictureFormat::png : media::PictureFormat::jpeg, target);
    });
  }

 private:
  template <class T>
  static std::vector<T> points_of(const Flat<float>& numbers) {
    std::vector<T> points(numbers.size() * sizeof(float) / sizeof(T));
    std::copy_n(reinterpret_cast<const std::byte*>(numbers.data()), points.size() * sizeof(T),
                reinterpret_cast<std::byte*>(points.data()));
    return points;
  }

  std::vector<Mask> masks_of(const std::vector<std::vector<std::uint32_t>>& runs) const {
    std::vector<Mask> masks;
    masks.reserve(runs.size());
    for (const std::vector<std::uint32_t>& counts : runs) masks.push_back({size_.width, size_.height, counts});
    return masks;
  }

  void with_rows(nb::handle source, PixelFormat format, FunctionRef<void(RowSource&)> use) const {
    const PictureArgument picture(source, format);
    const WithoutGil released;
    picture.open([&](const tasks::PictureSource& opened) {
      if (opened.size() != size_) {
        fail("the picture is {} x {}, and these are the results for one of {} x {}", opened.size().width,
             opened.size().height, size_.width, size_.height);
      }
      const std::unique_ptr<RowSource> rows = opened.full_rows();
      media::AnnotatedRows annotated(*rows, annotations_);
      use(annotated);
    });
  }

  const vision::Size size_;
  const vision::StoredShapes shapes_;
  std::vector<media::Annotation> annotations_;
};

}  // namespace

void define_results(nb::module_& module) {
  nb::class_<vision::Tracker>(module, "Tracker")
      .def("__init__",
           [](vision::Tracker* self, float strong_score, double lost_seconds, std::size_t most_tracks) {
             new (self) vision::Tracker({strong_score, lost_seconds, most_tracks});
           })
      .def("update", follow)
      .def("is_missing_any", &vision::Tracker::is_missing_any);
  nb::class_<Drawing>(module, "Drawing")
      .def(nb::init<int, int, const Flat<float>&, const Flat<float>&, const Flat<std::int32_t>&,
                    const std::vector<nb::bytes>&, const std::vector<std::int64_t>&, const Flat<float>&,
                    const Flat<float>&, const std::vector<std::vector<std::uint32_t>>&>())
      .def("plot", &Drawing::plot)
      .def("save", &Drawing::save);
}

}  // namespace thimble::python
