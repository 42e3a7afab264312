#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "pipeline/object_finder.h"
#include "python/network.h"
#include "python/picture.h"
#include "video/frame_rows.h"

namespace thimble::python {
namespace {

using pipeline::ObjectFinder;

class Finder {
 public:
  Finder(const Network& network, std::size_t budget_bytes, int threads, float confidence, float iou,
         std::size_t max_detections, const std::vector<int>& classes, std::optional<std::pair<int, int>> input_size,
         const nb::bytes& head)
      : finder_([&, kind = string_of(head)] {
          pipeline::FinderOptions options{.confidence = confidence, .nms = {iou, max_detections}, .classes = classes};
          if (input_size) options.picture.input_size = {.width = input_size->second, .height = input_size->first};
          if (!kind.empty()) options.head = inspect::parse_head_kind(kind);
          return new ObjectFinder(network.loaded, {.budget_bytes = budget_bytes, .threads = threads}, options);
        }) {}

  // Refuses a budget that cannot work, unless the input size is still to be seen.
  void prepare() {
    finder_.use([](ObjectFinder& finder) {
      if (!finder.runner().adapts_to_pictures()) finder.runner().prepare();
    });
  }

  nb::list labels() {
    nb::list labels;
    const auto named = [](const ObjectFinder& finder) {
      std::vector<std::string> names = finder.labels();
      while (std::cmp_less(names.size(), finder.head().classes)) names.push_back(std::to_string(names.size()));
      return names;
    };
    for (const std::string& label : finder_.use(named)) labels.append(text(label));
    return labels;
  }

  nb::tuple find(nb::handle source, bool is_bgr) {
    const PictureArgument picture(source, is_bgr);
    std::vector<float> boxes;
    std::vector<float> scores;
    std::vector<std::int32_t> classes;
    const auto keep = [&](std::span<const Detection> detections) {
      for (const Detection& found : detections) {
        boxes.insert(boxes.end(), {found.x1, found.y1, found.x2, found.y2});
        scores.push_back(found.score);
        classes.push_back(found.class_index);
      }
    };
    const vision::Size size = finder_.use([&](ObjectFinder& finder) {
      return picture.visit([&](const auto& still) { keep(finder.find(still)); },
                           [&](const video::Frame& frame) {
                             video::FrameRows rows(frame);
                             keep(finder.find(rows));
                           });
    });
    return nb::make_tuple(array_of(std::move(boxes)), array_of(std::move(scores)), array_of(std::move(classes)),
                          size.width, size.height);
  }

 private:
  Exclusive<ObjectFinder> finder_;
};

}  // namespace

void define_detector(nb::module_& module) {
  nb::class_<Finder>(module, "Finder")
      .def(nb::init<const Network&, std::size_t, int, float, float, std::size_t, const std::vector<int>&,
                    std::optional<std::pair<int, int>>, const nb::bytes&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("prepare", &Finder::prepare)
      .def("labels", &Finder::labels)
      .def("find", &Finder::find);
}

}  // namespace thimble::python
