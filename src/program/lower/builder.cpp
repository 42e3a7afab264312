#include "program/lower/builder.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/set_up.h"

namespace thimble::program {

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
  if (!ops::is_cheap_to_read(tensor.constant) || tensor.type != DataType::float32) return std::nullopt;
  if (tensor.shape.element_count() == 0 || tensor.shape.element_count() > most) return std::nullopt;
  return tensor.constant->to_vector<float>();
}

std::vector<float> padded_bias(std::vector<float> bias, int outputs) {
  THIMBLE_CHECK(bias.empty() || std::ssize(bias) == outputs);
  bias.reserve(outputs + kernels::kPanel);  // Growing by resize() alone would double it.
  bias.resize(outputs + kernels::kPanel);
  return bias;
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

conv::View Builder::new_image(const conv::View& extents, graph::TensorId id) {
  // Every image starts as float32, even that of an 8-bit picture. narrow() changes that.
  constexpr conv::Element kElement;
  const std::size_t pixel_bytes = static_cast<std::size_t>(kElement.bytes()) * extents.channels;
  const int first_row = program_.buffers.add(
      {.rows = extents.rows(), .row_bytes = pixel_bytes * extents.width, .element = kElement, .tensor = id});
  return conv::View::whole(first_row, extents.batch, extents.height, extents.width, extents.channels, kElement);
}

conv::View Builder::new_view(graph::TensorId id, Order order) { return new_image(extents_of(shape_of(id), order), id); }

int Builder::new_whole_row(graph::TensorId id, Buffer::Kind kind) {
  const DataType type = graph_.tensor(id).type;
  return forms_[id].whole_row = program_.buffers.add(
             {.row_bytes = graph::tensor_bytes(type, shape_of(id)), .element = {type}, .tensor = id, .kind = kind});
}

Stage& Builder::add(Operation operation, std::string_view name, std::string_view operators) {
  stages_.push_back({std::move(operation), std::string(name), std::string(operators)});
  return stages_.back();
}

void Builder::finish() {
  program_.stages.reserve(stages_.size());
  for (; !stages_.empty(); stages_.pop_front()) program_.stages.push_back(std::move(stages_.front()));
}

conv::View Builder::stored(const conv::View& view, graph::TensorId id) {
  conv::View copy = new_image(view, id);
  add(Copy{view, copy}, graph_.tensor(id).name, "Copy");
  return copy;
}

conv::View Builder::view_of(graph::TensorId id, Order order) {
  if (order == Order::flat) {
    THIMBLE_CHECK(graph_.tensor(id).type == DataType::float32);
    const conv::View extents = extents_of(shape_of(id), order);
    return conv::View::whole(whole_row_of(id), 1, 1, extents.width, extents.channels);
  }
  if (!forms_[id].image.segments.empty() && forms_[id].order == order) return forms_[id].image;
  const int whole_row = whole_row_of(id);
  conv::View image = new_view(id, order);
  set_written(add(FromWhole{whole_row, order == Order::nhwc, image}, graph_.tensor(id).name, "ToRows"), id, order);
  return image;
}

conv::View Builder::unrepeated_view_of(graph::TensorId id, Order order) {
  conv::View view = view_of(id, order);
  if (!view.repeats_columns()) return view;
  return forms_[id].image = stored(view, id);
}

int Builder::whole_row_of(graph::TensorId id) {
  Forms& forms = forms_[id];
  if (forms.whole_row >= 0) return forms.whole_row;
  const graph::Tensor& tensor = graph_.tensor(id);
  if (tensor.constant) {
    add(Constant{id, new_whole_row(id)}, tensor.name, "Constant");
    return forms.whole_row;
  }
  THIMBLE_CHECK(!forms.image.segments.empty());
  const conv::View image = unrepeated_view_of(id, forms.order);
  add(ToWhole{image, new_whole_row(id), forms.order == Order::nhwc, tensor.type}, tensor.name, "ToWhole");
  return forms.whole_row;
}

void Builder::set_view(graph::TensorId id, conv::View view, Order order) {
  forms_[id].image = std::move(view);
  forms_[id].order = order;
}

void Builder::set_written(Stage& stage, graph::TensorId id, Order order) {
  const conv::View* output = stage.output();
  THIMBLE_CHECK(output != nullptr);
  if (order == Order::flat) {
    forms_[id].whole_row = output->segments[0].first_row;
  } else {
    set_view(id, *output, order);
  }
  forms_[id].writer = &stage;
  forms_[id].writer_order = order;
}

Stage& Builder::add_writer(Operation operation, const graph::Node* node, graph::TensorId id, Order order) {
  const bool has_name = node != nullptr && !node->name.empty();
  Stage& writer =
      add(std::move(operation), has_name ? node->name : graph_.tensor(id).name, node != nullptr ? node->op : "Picture");
  set_written(writer, id, order);
  return writer;
}

void Builder::set_alias(graph::TensorId id, graph::TensorId original, Order order) {
  const Order original_order = order == Order::flat ? order : *banded_order(original);
  if (order == Order::flat) {
    forms_[id].whole_row = whole_row_of(original);
  } else {
    set_view(id, view_of(original, original_order), order);
  }
  Stage* writer = open_writer(original, original_order);
  if (writer != nullptr && uses_.only_reader(original) != nullptr &&
      writer->output()->channels == extents_of(shape_of(id), order).channels) {
    set_written(*writer, id, order);
  }
}

Stage* Builder::open_writer(graph::TensorId id, Order order) const {
  return forms_[id].writer_order == order ? forms_[id].writer : nullptr;
}

void Builder::continue_writer(Stage& stage, graph::TensorId id, Order order) {
  const auto found = std::find_if(stages_.rbegin(), stages_.rend(), [&](const Stage& each) { return &each == &stage; });
  THIMBLE_CHECK(found != stages_.rend());
  stages_.splice(stages_.end(), stages_, std::prev(found.base()));
  set_written(stage, id, order);
}

bool Builder::may_hold_table(std::size_t bytes) {
  // Those of real layers are smaller, and any number of them is in proportion to the graph.
  constexpr std::size_t kLeastLargeBytes = 64 * kKiB;
  if (bytes < kLeastLargeBytes) return true;
  if (bytes > ops::kMostSetUpBytes - large_table_bytes_) return false;
  large_table_bytes_ += bytes;
  return true;
}

int Builder::shape_slot_of(graph::TensorId id) {
  if (graph_.tensor(id).shape_is_bound && forms_[id].shape_slot < 0) forms_[id].shape_slot = program_.shape_slots++;
  return forms_[id].shape_slot;
}

}  // namespace thimble::program
