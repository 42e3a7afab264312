#include "inspect/picture_model.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/edit.h"
#include "inspect/metadata.h"
#include "passes/fold.h"

namespace thimble::inspect {
namespace {

// That of the deepest level of most YOLO models.
constexpr int kUsualStride = 32;

bool is_side_input(const graph::Graph& graph, const graph::Port& port) {
  const graph::Tensor& tensor = graph.tensor(port.tensor);
  const graph::Shape& shape = tensor.shape;
  const bool is_size = shape.rank() >= 1 && shape.rank() <= 2 && shape[shape.rank() - 1] == 2;
  return is_size ||
         (shape.rank() == 3 && tensor.type != DataType::float32 && port.name.find("mask") != std::string::npos);
}

// Null unless there is just one besides the side inputs.
const graph::Port* picture_port(const graph::Graph& graph) {
  const auto is_picture = [&](const graph::Port& port) {
    return graph.inputs.size() == 1 || !is_side_input(graph, port);
  };
  return std::ranges::count_if(graph.inputs, is_picture) == 1 ? &*std::ranges::find_if(graph.inputs, is_picture)
                                                              : nullptr;
}

// `picture` has its batch and its sides.
void fill_with_ones(graph::Graph& graph, graph::TensorId id, const graph::Shape& picture) {
  graph::Shape shape = graph.tensor(id).shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0) shape[axis] = picture[axis == 0 ? 0 : height_axis_of(picture) + axis - 1];
  }
  const auto type = static_cast<std::int64_t>(graph.tensor(id).type);
  const graph::TensorId one = graph.add({});
  const std::array<graph::Node, 2> nodes{
      graph::Node{"Cast", "", {graph.add(graph::scalar_tensor(1.0F))}, {one}, {{"to", type}}},
      graph::Node{"Expand", "", {one, graph.add(graph::list_tensor(std::span(shape.begin(), shape.end())))}, {id}}};
  graph.nodes.insert(graph.nodes.begin(), nodes.begin(), nodes.end());
}

PictureInput find_input(const graph::Graph& graph, const PictureOptions& options, int usual_side,
                        SideInputs side_inputs) {
  const graph::Port* port = picture_port(graph);
  if (port == nullptr || (graph.inputs.size() > 1 && side_inputs == SideInputs::refused))
    fail("the model has {} inputs, so it does not take a picture; use `thimble run`", graph.inputs.size());
  const graph::Tensor& tensor = graph.tensor(port->tensor);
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

graph::Graph PictureInput::specialise(const graph::Graph& graph, vision::Size target) const {
  const graph::Shape shape = shape_for(target);
  if (graph.inputs.size() == 1) return passes::specialise(graph, {&shape, 1});
  graph::Graph bound = graph;
  const graph::Port* picture = picture_port(graph);
  THIMBLE_CHECK(picture != nullptr);
  bound.inputs = {*picture};
  for (const graph::Port& port : graph.inputs) {
    if (&port != picture) fill_with_ones(bound, port.tensor, shape);
  }
  return passes::specialise(bound, {&shape, 1});
}

bool has_fixed_picture(const graph::Graph& graph) {
  const graph::Port* port = picture_port(graph);
  if (port == nullptr) return false;
  const graph::Shape& shape = graph.tensor(port->tensor).shape;
  return shape.rank() == 4 && shape[height_axis_of(shape)] >= 0 && shape[height_axis_of(shape) + 1] >= 0;
}

vision::Size rounded_to_stride(vision::Size size, int stride, std::vector<std::string>& warnings) {
  const vision::Size rounded{round_up(size.width, stride), round_up(size.height, stride)};
  if (rounded != size) {
    warnings.push_back(format("the input's sides must be multiples of {}, so {}x{} becomes {}x{}", stride, size.height,
                              size.width, rounded.height, rounded.width));
  }
  return rounded;
}

PictureModel inspect_picture_model(const graph::Graph& graph, const PictureOptions& options, int usual_side,
                                   SideInputs side_inputs) {
  const PictureInput input = find_input(graph, options, usual_side, side_inputs);
  try {
    return {.input = input, .specialised = input.specialise(graph, input.size)};
  } catch (const Error&) {
    // Features of different levels no longer meet. Without metadata, the stride shows only in what works.
    const int stride = stated_stride(graph).value_or(kUsualStride);
    for (int attempt = 0; attempt < 2 && options.input_size; ++attempt) {
      PictureModel model{input};
      model.input.size = rounded_to_stride(input.size, stride << attempt, model.warnings);
      try {
        if (model.warnings.empty()) continue;
        model.specialised = input.specialise(graph, model.input.size);
        return model;
      } catch (const Error&) {
        continue;  // The first failure is the one to report.
      }
    }
    throw;
  }
}

}  // namespace thimble::inspect
