// A transposed convolution of stride s makes each output pixel from only every s-th tap, and which ones depends on
// where the pixel lies in its s x s block. So it is an ordinary convolution with s * s times the outputs, one set for
// each place in the block, followed by DepthToSpace. That runs in bands, and in integers if the weights are.
//
// Along one axis, with s = 2 and taps a b c d:
//
//   out[2m]     = c * in[m - 1] + a * in[m]
//   out[2m + 1] = d * in[m - 1] + b * in[m]
//
// The transposed convolution's padding is what it cuts off its output, and becomes a Slice.
#include <algorithm>
#include <cstring>
#include <limits>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "graph/edit.h"
#include "passes/simplify/editor.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {
namespace {

using graph::ConstantPtr;
using graph::kNone;
using graph::Node;
using graph::Shape;
using graph::TensorId;

constexpr std::int64_t kMostStride = 8;
constexpr std::int64_t kMostWeights = 1 << 26;

ConstantPtr repeated(const ConstantPtr& constant, std::int64_t times) {
  const std::vector<std::byte> once = constant->to_vector<std::byte>();
  std::vector<std::byte> bytes;
  for (; times > 0; --times) bytes.insert(bytes.end(), once.begin(), once.end());
  return graph::make_constant(bytes);
}

// [inputs][outputs][height][width] as [place in the block][outputs][inputs][height / s][width / s].
class FiltersByPlace final : public graph::Constant {
 public:
  // Taps that the filters lack are zeros, or for each output its entry of `fill`.
  FiltersByPlace(ConstantPtr source, const Shape& shape, std::int64_t stride, ConstantPtr fill = nullptr)
      : source_(std::move(source)), fill_(std::move(fill)), from_(shape), stride_(stride) {}

  Shape shape() const {
    return {stride_ * stride_ * from_[1], from_[0], divide_up(from_[2], stride_), divide_up(from_[3], stride_)};
  }

  std::size_t size_bytes() const override { return shape().element_count() * value_bytes(); }
  bool reads_in_parts() const override { return false; }
  std::size_t read_scratch_bytes() const override { return source_->size_bytes() + source_->read_scratch_bytes(); }

  std::optional<graph::StoredForm> stored_form() const override {
    std::optional<graph::StoredForm> form = source_->stored_form();
    if (!form || (form->scales && graph::element_bytes(form->type) != 1)) return std::nullopt;
    form->values = std::make_shared<FiltersByPlace>(form->values, from_, stride_, form->zero_points);
    if (!form->scales || form->scales->size_bytes() == sizeof(float)) return form;
    if (form->scales->size_bytes() != from_[1] * sizeof(float) || form->run != from_[2] * from_[3]) return std::nullopt;
    form->scales = repeated(form->scales, stride_ * stride_);
    if (form->zero_points && form->zero_points->size_bytes() > 1)
      form->zero_points = repeated(form->zero_points, stride_ * stride_);
    form->run = shape().element_count() / shape()[0];
    return form;
  }

  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    const Pages whole(source_->size_bytes());
    const std::span<std::byte> source = whole.bytes();
    source_->read(0, source);
    const std::vector<std::byte> fill = fill_ ? fill_->to_vector<std::byte>() : std::vector<std::byte>(1);
    const Shape to = shape();
    const std::size_t bytes = value_bytes();
    for (std::size_t done = 0; done < out.size(); done += bytes) {
      const auto index = static_cast<std::int64_t>((offset_bytes + done) / bytes);
      const std::int64_t filter = index / (to[1] * to[2] * to[3]);
      const std::int64_t output = filter % from_[1];
      const std::int64_t place = filter / from_[1];
      const std::int64_t input = index / (to[2] * to[3]) % to[1];
      const std::int64_t y = place / stride_ + (to[2] - 1 - index / to[3] % to[2]) * stride_;
      const std::int64_t x = place % stride_ + (to[3] - 1 - index % to[3]) * stride_;
      if (y < from_[2] && x < from_[3]) {
        std::memcpy(&out[done], &source[(((input * from_[1] + output) * from_[2] + y) * from_[3] + x) * bytes], bytes);
      } else {
        std::fill_n(&out[done], bytes, fill[output % fill.size()]);
      }
    }
  }

 private:
  std::size_t value_bytes() const { return source_->size_bytes() / from_.element_count(); }

  ConstantPtr source_;
  ConstantPtr fill_;
  Shape from_;
  std::int64_t stride_;
};

// An attribute's `count` values, each `fallback` if it is absent. Nothing if they are out of the usual range.
std::optional<std::vector<std::int64_t>> values_of(const Node& node, std::string_view key, std::size_t count,
                                                   std::int64_t fallback) {
  const std::span<const std::int64_t> values = node.integers(key);
  if (values.empty()) return std::vector(count, fallback);
  const bool is_usual =
      std::ranges::all_of(values, [](std::int64_t value) { return value >= 0 && value < kMostWeights; });
  return values.size() == count && is_usual ? std::optional(std::vector(values.begin(), values.end())) : std::nullopt;
}

void rewrite(Editor& editor, Node& node) {
  const graph::Tensor* weights =
      node.op == "ConvTranspose" ? editor.constant(node.input(1), DataType::float32) : nullptr;
  if (weights == nullptr || weights->shape.rank() != 4 || node.integer("group", 1) != 1) return;
  if (node.text("auto_pad", "NOTSET") != "NOTSET" || node.find("output_shape") != nullptr) return;
  const graph::Tensor original = *weights;
  const Shape& shape = original.shape;
  const auto strides = values_of(node, "strides", 2, 1);
  const auto pads = values_of(node, "pads", 4, 0);
  const auto extra = values_of(node, "output_padding", 2, 0);
  if (!strides || !pads || !extra || values_of(node, "dilations", 2, 1) != std::vector<std::int64_t>{1, 1}) return;
  if (node.find("kernel_shape") != nullptr && values_of(node, "kernel_shape", 2, 0) != std::vector{shape[2], shape[3]})
    return;
  const std::int64_t stride = (*strides)[0];
  if (stride < 2 || stride > kMostStride || (*strides)[1] != stride) return;
  if (shape.element_count() == 0 || shape.element_count() > kMostWeights) return;
  const graph::Tensor* bias = editor.constant(node.input(2), DataType::float32);
  if (node.input(2) != kNone && (bias == nullptr || bias->shape != Shape{shape[1]})) return;

  const auto filters = std::make_shared<FiltersByPlace>(original.constant, shape, stride);
  const Shape new_shape = filters->shape();
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> ends;
  for (int axis = 0; axis < 2; ++axis) {
    const std::int64_t cut = stride * new_shape[2 + axis] - shape[2 + axis] + (*pads)[2 + axis] - (*extra)[axis];
    if (cut < 0 || (*extra)[axis] >= stride) return;
    starts.push_back((*pads)[axis]);
    ends.push_back(cut > 0 ? -cut : std::numeric_limits<std::int64_t>::max());
  }

  const auto list = [&](const std::vector<std::int64_t>& values) { return editor.add(graph::list_tensor(values)); };
  const TensorId new_bias =
      node.input(2) != kNone ? editor.derive("Tile", {node.input(2), list({stride * stride})}) : kNone;
  if (node.input(2) != kNone && new_bias == kNone) return;
  const TensorId places = editor.add_like(node.outputs[0]);
  const TensorId pixels = editor.add_like(node.outputs[0]);
  const std::vector<std::int64_t> new_pads{new_shape[2] - 1, new_shape[3] - 1, new_shape[2] - 1, new_shape[3] - 1};
  const TensorId new_weights = editor.add({.name = original.name, .shape = new_shape, .constant = filters});
  editor.insert({"Conv", node.name, {node.input(0), new_weights, new_bias}, {places}, {{"pads", new_pads}}});
  editor.insert({"DepthToSpace", node.name, {places}, {pixels}, {{"blocksize", stride}}});
  if (starts == std::vector<std::int64_t>{0, 0} && std::ranges::min(ends) > 0)
    return become(node, "Identity", {pixels});
  become(node, "Slice", {pixels, list(starts), list(ends), list({2, 3})});
}

}  // namespace

void lower_transposed_convolution(graph::Graph& graph) { Editor::run(graph, &rewrite); }

}  // namespace thimble::passes
