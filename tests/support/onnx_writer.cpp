#include "support/onnx_writer.h"

#include <protozero/pbf_writer.hpp>
#include <set>

#include "base/file.h"
#include "base/format.h"
#include "onnx/schema.h"

namespace thimble::testing {
namespace {

using namespace thimble::onnx;
using protozero::pbf_writer;

constexpr std::int64_t kIrVersion = 10;

// Ports are named first, because callers know the tensors by those names.
std::vector<std::string> unique_names(const graph::Graph& graph) {
  std::vector<std::string> names(graph.tensors.size());
  std::set<std::string> taken = {""};
  const auto give = [&](graph::TensorId id, std::string name) {
    if (!names[id].empty()) return;
    while (!taken.insert(name).second) name += format("_{}", id);
    names[id] = name;
  };
  for (const graph::Port& port : graph.inputs) give(port.tensor, port.name);
  for (const graph::Port& port : graph.outputs) give(port.tensor, port.name);
  for (graph::TensorId id = 0; id < std::ssize(graph.tensors); ++id) give(id, graph.tensor(id).name);
  return names;
}

std::string domain_of(const graph::Node& node) {
  const std::size_t dot = node.op.rfind('.');
  return dot == std::string::npos ? "" : node.op.substr(0, dot);
}

void write_attribute(pbf_writer out, const std::string& name, const graph::Attribute& attribute) {
  out.add_string(AttributeField::name, name);
  if (const auto* integer = std::get_if<std::int64_t>(&attribute)) {
    out.add_int64(AttributeField::integer, *integer);
    out.add_int64(AttributeField::type, AttributeType::integer);
  } else if (const auto* real = std::get_if<float>(&attribute)) {
    out.add_float(AttributeField::real, *real);
    out.add_int64(AttributeField::type, AttributeType::real);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    out.add_string(AttributeField::text, *text);
    out.add_int64(AttributeField::type, AttributeType::text);
  } else if (const auto* reals = std::get_if<std::vector<float>>(&attribute)) {
    for (const float value : *reals) out.add_float(AttributeField::reals, value);
    out.add_int64(AttributeField::type, AttributeType::reals);
  } else {
    for (const auto value : std::get<std::vector<std::int64_t>>(attribute))
      out.add_int64(AttributeField::integers, value);
    out.add_int64(AttributeField::type, AttributeType::integers);
  }
}

void write_node(pbf_writer out, const graph::Node& node, const std::vector<std::string>& names) {
  for (const auto id : node.inputs) out.add_string(NodeField::input, id == graph::kNone ? "" : names[id]);
  for (const auto id : node.outputs) out.add_string(NodeField::output, id == graph::kNone ? "" : names[id]);
  out.add_string(NodeField::name, node.name);
  out.add_string(NodeField::op_type, node.op.substr(node.op.rfind('.') + 1));
  for (const auto& [name, attribute] : node.attributes) write_attribute({out, NodeField::attribute}, name, attribute);
  out.add_string(NodeField::domain, domain_of(node));
}

void write_constant(pbf_writer out, const graph::Tensor& tensor, const std::string& name) {
  for (const std::int64_t extent : tensor.shape) out.add_int64(TensorField::dims, extent);
  out.add_int32(TensorField::data_type, static_cast<int>(tensor.type));
  out.add_string(TensorField::name, name);
  const std::vector<char> bytes = tensor.constant->to_vector<char>();
  out.add_bytes(TensorField::raw_data, std::string(bytes.begin(), bytes.end()));
}

std::string encode_shape(const graph::Shape& shape) {
  std::string bytes;
  pbf_writer out(bytes);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    pbf_writer dimension(out, ShapeField::dimension);
    if (shape[axis] == graph::Shape::kUnknown) {
      dimension.add_string(DimensionField::name, format("axis{}", axis));
    } else {
      dimension.add_int64(DimensionField::value, shape[axis]);
    }
  }
  return bytes;
}

void write_port(pbf_writer out, const std::string& name, DataType element_type, const graph::Shape* shape) {
  out.add_string(ValueField::name, name);
  pbf_writer type(out, ValueField::type);
  pbf_writer tensor(type, TypeField::tensor);
  tensor.add_int32(TensorTypeField::element_type, static_cast<int>(element_type));
  if (shape != nullptr) tensor.add_message(TensorTypeField::shape, encode_shape(*shape));
}

DataType port_type(const graph::Graph& graph, const graph::Port& port) {
  return port.declared_type != DataType::float32 ? port.declared_type : graph.tensor(port.tensor).type;
}

void write_graph(pbf_writer out, const graph::Graph& graph) {
  const std::vector<std::string> names = unique_names(graph);
  for (const graph::Node& node : graph.nodes) write_node({out, GraphField::node}, node, names);
  out.add_string(GraphField::name, "generated");
  for (graph::TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).constant) write_constant({out, GraphField::initializer}, graph.tensor(id), names[id]);
  }
  for (const graph::Port& port : graph.inputs) {
    write_port({out, GraphField::input}, names[port.tensor], port_type(graph, port), &graph.tensor(port.tensor).shape);
  }
  for (const graph::Port& port : graph.outputs) {
    write_port({out, GraphField::output}, names[port.tensor], port_type(graph, port), nullptr);
  }
}

}  // namespace

std::string encode_onnx(const graph::Graph& graph, std::int64_t opset) {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(ModelField::ir_version, kIrVersion);
  write_graph({model, ModelField::graph}, graph);
  std::set<std::string> domains = {""};
  for (const graph::Node& node : graph.nodes) domains.insert(domain_of(node));
  for (const std::string& domain : domains) {
    pbf_writer entry(model, ModelField::opset_import);
    entry.add_string(OpsetField::domain, domain);
    entry.add_int64(OpsetField::version, domain.empty() ? opset : 1);
  }
  for (const auto& [key, value] : graph.metadata) {
    pbf_writer entry(model, ModelField::metadata);
    entry.add_string(EntryField::key, key);
    entry.add_string(EntryField::value, value);
  }
  return bytes;
}

void write_onnx(const graph::Graph& graph, const std::string& path, std::int64_t opset) {
  write_file_atomically(path, encode_onnx(graph, opset));
}

}  // namespace thimble::testing
