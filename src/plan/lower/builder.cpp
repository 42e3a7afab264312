#include "plan/lower/builder.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace thimble::plan {
namespace {

constexpr int kMostTableRows = 1 << 22;

}  // namespace

bool has_channels_last(const graph::Shape& shape) { return shape[3] < shape[1]; }

conv::View extents_of(const graph::Shape& shape, Order order) {
  const auto from_end = [&](int back) {
    return back < shape.rank() ? checked_cast<int>(shape[shape.rank() - 1 - back]) : 1;
  };
  if (order == Order::nchw) return {from_end(3), from_end(1), from_end(0), from_end(2)};
  if (order == Order::nhwc) return {from_end(3), from_end(2), from_end(1), from_end(0)};
  return {1, 1, checked_cast<int>(shape.element_count() / from_end(0)), from_end(0)};
}

std::optional<std::vector<float>> constant_floats(const graph::Graph& graph, graph::TensorId id, std::int64_t most) {
  if (id == graph::kNone) return std::nullopt;
  const graph::Tensor& tensor = graph.tensor(id);
  if (!tensor.constant || tensor.type != DataType::float32) return std::nullopt;
  if (tensor.shape.element_count() == 0 || tensor.shape.element_count() > most) return std::nullopt;
  return tensor.constant->to_vector<float>();
}

Builder::Builder(const graph::Graph& graph, Program& program)
    : graph_(graph), uses_(graph), program_(program), forms_(graph.tensors.size()), skipped_(graph.nodes.size()) {}

bool Builder::can_view(graph::TensorId id) const {
  if (id == graph::kNone) return false;
  const graph::Tensor& tensor = graph_.tensor(id);
  return tensor.type == DataType::float32 && !tensor.constant && !tensor.shape_is_bound &&
         tensor.shape.element_count() > 0;
}

std::optional<Order> Builder::banded_order(graph::TensorId id) const {
  if (!forms_[id].image.segments.empty()) return forms_[id].order;
  if (uses_.producer(id) != nullptr || !can_be_image(id)) return std::nullopt;
  return has_channels_last(shape_of(id)) ? Order::nhwc : Order::nchw;
}

int Builder::add_buffer(Buffer buffer) {
  buffer.first_row = program_.table_rows();
  if (buffer.rows > kMostTableRows - buffer.first_row)
    fail("the model's images have more than {} rows in all", kMostTableRows);
  buffer.row_bytes = round_up<std::size_t>(std::max<std::size_t>(buffer.row_bytes, 1), 64);
  program_.buffers.push_back(buffer);
  return buffer.first_row;
}

conv::View Builder::new_image(const conv::View& extents, graph::TensorId id) {
  const int first_row =
      add_buffer({.rows = extents.rows(), .row_bytes = sizeof(float) * extents.width * extents.channels, .tensor = id});
  return conv::View::whole(first_row, extents.batch, extents.height, extents.width, extents.channels);
}

conv::View Builder::new_view(graph::TensorId id, Order order) { return new_image(extents_of(shape_of(id), order), id); }

int Builder::new_plain_row(graph::TensorId id, Buffer::Kind kind) {
  const std::size_t bytes = graph::tensor_bytes(graph_.tensor(id).type, shape_of(id));
  return forms_[id].plain_row = add_buffer({.row_bytes = bytes, .kind = kind, .tensor = id});
}

void Builder::add(std::unique_ptr<ops::Stage> stage, std::string_view name, std::string_view operators) {
  stage->name = name;
  stage->operators = operators;
  program_.stages.push_back(std::move(stage));
}

conv::View Builder::stored(const conv::View& view, graph::TensorId id) {
  conv::View copy = new_image(view, id);
  add(ops::make_copy(view, copy, kernels()), graph_.tensor(id).name, "Copy");
  return copy;
}

conv::View Builder::view_of(graph::TensorId id, Order order) {
  if (order == Order::flat) {
    const conv::View extents = extents_of(shape_of(id), order);
    return conv::View::whole(plain_row_of(id), 1, 1, extents.width, extents.channels);
  }
  if (!forms_[id].image.segments.empty() && forms_[id].order == order) return forms_[id].image;
  const int plain_row = plain_row_of(id);
  conv::View image = new_view(id, order);
  add(ops::make_from_plain(plain_row, order == Order::nhwc, image, kernels()), graph_.tensor(id).name, "ToRows");
  set_view(id, image, order);
  return image;
}

conv::View Builder::unrepeated_view_of(graph::TensorId id, Order order) {
  conv::View view = view_of(id, order);
  if (std::ranges::all_of(view.segments, [](const conv::Segment& segment) { return segment.shift_x == 0; }))
    return view;
  return forms_[id].image = stored(view, id);
}

int Builder::plain_row_of(graph::TensorId id) {
  Forms& forms = forms_[id];
  if (forms.plain_row >= 0) return forms.plain_row;
  const graph::Tensor& tensor = graph_.tensor(id);
  if (tensor.constant) {
    add(ops::make_constant_stage(id, tensor.constant->size_bytes(), new_plain_row(id)), tensor.name, "Constant");
    return forms.plain_row;
  }
  THIMBLE_CHECK(!forms.image.segments.empty());
  const conv::View image = unrepeated_view_of(id, forms.order);
  add(ops::make_to_plain(image, new_plain_row(id), forms.order == Order::nhwc, tensor.type, kernels()), tensor.name,
      "ToWhole");
  return forms.plain_row;
}

void Builder::set_view(graph::TensorId id, conv::View view, Order order) {
  forms_[id].image = std::move(view);
  forms_[id].order = order;
}

void Builder::set_written(ops::ImageStage& stage, graph::TensorId id, Order order) {
  if (order == Order::flat) {
    forms_[id].plain_row = stage.writes[0];
  } else {
    set_view(id, stage.output(), order);
  }
  forms_[id].writer = &stage;
  forms_[id].writer_order = order;
}

ops::ImageStage& Builder::add_writer(ops::ImageStagePtr stage, const graph::Node* node, graph::TensorId id,
                                     Order order) {
  ops::ImageStage& writer = *stage;
  const bool has_name = node != nullptr && !node->name.empty();
  add(std::move(stage), has_name ? node->name : graph_.tensor(id).name, node != nullptr ? node->op : "Picture");
  set_written(writer, id, order);
  return writer;
}

void Builder::set_alias(graph::TensorId id, graph::TensorId original, Order order) {
  const Order original_order = order == Order::flat ? order : *banded_order(original);
  if (order == Order::flat) {
    forms_[id].plain_row = plain_row_of(original);
  } else {
    set_view(id, view_of(original, original_order), order);
  }
  ops::ImageStage* writer = open_writer(original, original_order);
  if (writer != nullptr && uses_.only_reader(original) != nullptr &&
      writer->output().channels == extents_of(shape_of(id), order).channels) {
    set_written(*writer, id, order);
  }
}

ops::ImageStage* Builder::open_writer(graph::TensorId id, Order order) const {
  return forms_[id].writer_order == order ? forms_[id].writer : nullptr;
}

void Builder::continue_writer(ops::ImageStage& stage, graph::TensorId id, Order order) {
  auto& stages = program_.stages;
  const auto found =
      std::find_if(stages.rbegin(), stages.rend(), [&](const auto& each) { return each.get() == &stage; });
  std::rotate(found.base() - 1, found.base(), stages.end());
  set_written(stage, id, order);
}

int Builder::shape_slot_of(graph::TensorId id) {
  if (graph_.tensor(id).shape_is_bound && forms_[id].shape_slot < 0) forms_[id].shape_slot = program_.shape_slots++;
  return forms_[id].shape_slot;
}

}  // namespace thimble::plan
