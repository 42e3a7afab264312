#include "inspect/picture_model.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "inspect/metadata.h"
#include "passes/fold.h"

namespace thimble::inspect {
namespace {

// That of the deepest level of most YOLO models.
constexpr int kUsualStride = 32;

PictureInput find_input(const graph::Graph& graph, const PictureOptions& options, int usual_side) {
  if (graph.inputs.size() != 1)
    fail("the model has {} inputs, so it does not take a picture; use `thimble run`", graph.inputs.size());
  const graph::Tensor& tensor = graph.tensor(graph.inputs[0].tensor);
  const graph::Shape& shape = tensor.shape;
  if (shape.rank() != 4) fail("the model's input is {}, which is not a picture; use `thimble run`", shape.to_string());
  const std::int64_t height = shape[height_axis_of(shape)];
  const std::int64_t width = shape[height_axis_of(shape) + 1];

  const vision::Size usual = stated_input_size(graph).value_or(vision::Size{usual_side, usual_side});
  vision::Size size = options.input_size.value_or(usual);
  if (options.input_size && ((height >= 0 && height != size.height) || (width >= 0 && width != size.width)))
    fail("the model's input is fixed at {}, so its size cannot be {}x{}", shape.to_string(), size.height, size.width);
  if (height >= 0) size.height = checked_cast<int>(height);
  if (width >= 0) size.width = checked_cast<int>(width);
  if (std::min(size.width, size.height) < 1 || std::max(size.width, size.height) > kMostInputSide)
    fail("the input's sides must be from 1 to {}, not {}x{}", kMostInputSide, size.height, size.width);

  const bool is_free = height < 0 && width < 0 && !options.input_size && !options.keeps_one_size;
  return {shape, tensor.type, size, is_free ? stated_stride(graph).value_or(kUsualStride) : 0};
}

}  // namespace

int height_axis_of(const graph::Shape& shape) {
  THIMBLE_CHECK(shape.rank() == 4);
  const auto is_channels = [](std::int64_t extent) { return extent == 1 || extent == 3; };
  return !is_channels(shape[1]) && is_channels(shape[3]) ? 1 : 2;
}

graph::Shape PictureInput::shape_for(vision::Size target) const {
  graph::Shape shape = declared_shape;
  const int height_axis = height_axis_of(shape);
  const int channel_axis = height_axis == 2 ? 1 : 3;
  if (shape[0] < 0) shape[0] = 1;
  if (shape[channel_axis] < 0) shape[channel_axis] = 3;
  shape[height_axis] = target.height;
  shape[height_axis + 1] = target.width;
  return shape;
}

PictureModel inspect_picture_model(const graph::Graph& graph, const PictureOptions& options, int usual_side) {
  const PictureInput input = find_input(graph, options, usual_side);
  const graph::Shape shape = input.shape_for(input.size);
  return {.input = input, .specialised = passes::specialise(graph, {&shape, 1})};
}

}  // namespace thimble::inspect
