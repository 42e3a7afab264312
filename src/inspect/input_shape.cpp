#include "inspect/input_shape.h"

#include "base/error.h"
#include "inspect/picture_model.h"

namespace thimble::inspect {
namespace {

constexpr vision::Size kUsualInputSize{640, 640};

}  // namespace

graph::Shape usual_input_shape(const graph::Graph& graph, const graph::Port& port, std::optional<vision::Size> size) {
  graph::Shape shape = graph.tensor(port.tensor).shape;
  const auto [width, height] = size.value_or(kUsualInputSize);
  const int rows_axis = shape.rank() == 4 ? height_axis_of(shape) : 2;
  const graph::Shape usual = rows_axis == 1 ? graph::Shape{1, height, width, 3} : graph::Shape{1, 3, height, width};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0 && axis > 0 && shape.rank() != 4) {
      fail(
          "input \"{}\" is {}, and bench cannot choose its size; `thimble run --stats` times a run on your own tensors",
          port.name, shape.to_string());
    }
    if (shape[axis] < 0) shape[axis] = usual[axis];
  }
  if (size && shape.rank() == 4 && (shape[rows_axis] != height || shape[rows_axis + 1] != width)) {
    fail("the model's input is fixed at {}, so its size cannot be {}x{}", shape.to_string(), height, width);
  }
  return shape;
}

}  // namespace thimble::inspect
