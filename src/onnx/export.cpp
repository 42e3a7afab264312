#include "onnx/export.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/overloaded.h"
#include "graph/control_flow.h"
#include "graph/ranks.h"
#include "onnx/schema.h"

namespace thimble::onnx {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Node;
using graph::TensorId;
using Writer = protozero::pbf_writer;

// Protobuf's own limit, less some room for the nodes.
constexpr std::size_t kMostWeightBytes = 2 * kGiB - 64 * kMiB;

// From opset 18 on, reductions take their axes as an input and Split has `num_outputs`.
std::int64_t least_opset(const Graph& graph) {
  const auto is_newer = [](const Node& node) { return graph::is_one_of(node.op, "Gelu GridSample"); };
  return std::ranges::any_of(graph.nodes, is_newer) ? 20 : 18;
}

// Attributes that mean nothing, and that today's operators no longer have or never had.
bool is_obsolete(const Node& node, std::string_view key) {
  return graph::is_one_of(key, "broadcast consumed_inputs is_test spatial") ||
         (node.op == "LeakyRelu" && key == "beta");
}

class UniqueNames {
 public:
  std::string take(const std::string& wanted) {
    const std::string stem = wanted.empty() ? "unnamed" : wanted;
    std::string name = stem;
    while (!taken_.insert(name).second) name = format("{}_{}", stem, ++suffix_);
    return name;
  }

 private:
  std::set<std::string> taken_;
  int suffix_ = 0;
};

void write_attribute(Writer out, const std::string& key, const graph::Attribute& attribute) {
  out.add_string(AttributeField::name, key);
  // Import joins a list of texts by spaces, and this is the only one that an operator has.
  if (const auto* names = std::get_if<std::string>(&attribute); names != nullptr && key == "activations") {
    for (std::size_t start = 0, end = 0; start < names->size(); start = end + 1) {
      end = std::min(names->find(' ', start), names->size());
      out.add_string(AttributeField::texts, names->substr(start, end - start));
    }
    out.add_int64(AttributeField::type, AttributeType::texts);
    return;
  }
  const auto type = std::visit(
      Overloaded{
          [&](std::int64_t value) { return out.add_int64(AttributeField::integer, value), AttributeType::integer; },
          [&](float value) { return out.add_float(AttributeField::real, value), AttributeType::real; },
          [&](const std::string& value) { return out.add_string(AttributeField::text, value), AttributeType::text; },
          [&](const std::vector<std::int64_t>& values) {
            for (const std::int64_t value : values) out.add_int64(AttributeField::integers, value);
            return AttributeType::integers;
          },
          [&](const std::vector<float>& values) {
            for (const float value : values) out.add_float(AttributeField::reals, value);
            return AttributeType::reals;
          }},
      attribute);
  out.add_int64(AttributeField::type, type);
}

// protozero leaves out a nested message that is empty, but a shape without axes is a scalar's, and an axis without a
// size or a name still counts. So these are made as bytes.
std::string shape_bytes(const std::vector<Dimension>& shape) {
  std::string bytes;
  for (const Dimension& dimension : shape) {
    std::string axis;
    if (const auto* size = std::get_if<std::int64_t>(&dimension)) {
      Writer(axis).add_int64(DimensionField::value, *size);
    } else if (const auto& name = std::get<std::string>(dimension); !name.empty()) {
      Writer(axis).add_string(DimensionField::name, name);
    }
    Writer(bytes).add_message(ShapeField::dimension, axis);
  }
  return bytes;
}

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, const Outline& outline)
      : graph_(graph), outline_(outline), names_(graph.tensors.size()) {
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const graph::Port& port : *ports) {
        const std::string name = tensor_names_.take(port.name);
        if (names_[port.tensor].empty()) names_[port.tensor] = name;
      }
    }
  }

  void write(Writer out) {
    for (const Node& node : graph_.nodes) write_node({out, GraphField::node}, node);
    for (const graph::Port& port : graph_.outputs) {
      if (names_[port.tensor] == port.name) continue;
      // Its tensor is another port's too.
      Writer copy(out, GraphField::node);
      copy.add_string(NodeField::input, names_[port.tensor]);
      copy.add_string(NodeField::output, port.name);
      copy.add_string(NodeField::op_type, "Identity");
    }
    out.add_string(GraphField::name, outline_.graph_name.empty() ? "graph" : outline_.graph_name);
    for (TensorId id = 0; id < std::ssize(names_); ++id) {
      if (!names_[id].empty() && graph_.tensor(id).constant) write_constant({out, GraphField::initializer}, id);
    }
    for (const graph::Port& port : graph_.inputs)
      write_port({out, GraphField::input}, port, graph_.tensor(port.tensor).type);
    for (const graph::Port& port : graph_.outputs) write_port({out, GraphField::output}, port, port.declared_type);
  }

 private:
  std::string name_of(TensorId id) {
    if (id == kNone) return {};
    if (names_[id].empty()) names_[id] = tensor_names_.take(graph_.tensor(id).name);
    return names_[id];
  }

  void write_operands(Writer& out, std::uint32_t field, std::span<const TensorId> ids) {
    while (!ids.empty() && ids.back() == kNone) ids = ids.first(ids.size() - 1);
    for (const TensorId id : ids) out.add_string(field, name_of(id));
  }

  void write_node(Writer out, const Node& node) {
    THIMBLE_CHECK(!node.op.ends_with("FakeQuantize") && !graph::is_control_flow(node));
    write_operands(out, NodeField::input, node.inputs);
    // The number of a Split's outputs has a meaning, so each needs a name even if nothing reads it.
    if (node.op == "Split") {
      for (const TensorId id : node.outputs)
        out.add_string(NodeField::output, id != kNone ? name_of(id) : tensor_names_.take({}));
    } else {
      write_operands(out, NodeField::output, node.outputs);
    }
    out.add_string(NodeField::name, node_names_.take(node.name.empty() ? node.op : node.name));
    out.add_string(NodeField::op_type, node.op);
    for (const auto& [key, attribute] : node.attributes) {
      if (!is_obsolete(node, key)) write_attribute({out, NodeField::attribute}, key, attribute);
    }
  }

  void write_constant(Writer out, TensorId id) {
    const graph::Tensor& tensor = graph_.tensor(id);
    weight_bytes_ += tensor.constant->size_bytes();
    if (weight_bytes_ > kMostWeightBytes)
      fail("the weights are over the limit of {} for one ONNX file", format_byte_size(kMostWeightBytes));
    for (const std::int64_t extent : tensor.shape) out.add_int64(TensorField::dims, extent);
    out.add_int64(TensorField::data_type, static_cast<std::int64_t>(tensor.type));
    out.add_string(TensorField::name, names_[id]);
    if (tensor.constant->size_bytes() == 0) return;
    const std::vector<char> bytes = tensor.constant->to_vector<char>();
    out.add_bytes(TensorField::raw_data, bytes.data(), bytes.size());
  }

  void write_port(Writer out, const graph::Port& port, DataType type) const {
    out.add_string(ValueField::name, port.name);
    Writer type_message(out, ValueField::type);
    Writer tensor(type_message, TypeField::tensor);
    tensor.add_int64(TensorTypeField::element_type, static_cast<std::int64_t>(type));
    tensor.add_message(TensorTypeField::shape, shape_bytes(outline_.shapes.at(port.name)));
  }

  const Graph& graph_;
  const Outline& outline_;
  std::vector<std::string> names_;  // For each tensor; empty until it is mentioned.
  UniqueNames tensor_names_;
  UniqueNames node_names_;
  std::size_t weight_bytes_ = 0;
};

}  // namespace

std::string export_model(const Graph& graph, const Outline& outline) {
  const std::int64_t opset = std::max(outline.opset, least_opset(graph));
  std::string bytes;
  Writer out(bytes);
  // The versions of the format that came with opsets 18 and 20.
  out.add_int64(ModelField::ir_version, std::max<std::int64_t>(outline.ir_version, opset > 18 ? 9 : 8));
  out.add_string(ModelField::producer_name, "thimble");
  if (!outline.domain.empty()) out.add_string(ModelField::domain, outline.domain);
  if (outline.model_version != 0) out.add_int64(ModelField::model_version, outline.model_version);
  if (!outline.description.empty()) out.add_string(ModelField::description, outline.description);
  GraphWriter(graph, outline).write({out, ModelField::graph});
  Writer(out, ModelField::opset_import).add_int64(OpsetField::version, opset);
  std::set<std::string_view> keys;
  for (const auto& [key, value] : graph.metadata) {
    if (!keys.insert(key).second) continue;
    Writer entry(out, ModelField::metadata);
    entry.add_string(EntryField::key, key);
    entry.add_string(EntryField::value, value);
  }
  return bytes;
}

}  // namespace thimble::onnx
