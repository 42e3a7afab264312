#include "onnx/read_graph.h"

#include <algorithm>
#include <map>

#include "base/byte_size.h"
#include "base/error.h"
#include "graph/edit.h"
#include "onnx/read_attribute.h"
#include "onnx/read_tensor.h"
#include "onnx/schema.h"

namespace thimble::onnx {
namespace {

using graph::kNone;
using graph::Node;
using graph::TensorId;

constexpr std::size_t kMaxNodes = 200'000;
constexpr std::size_t kMaxTensors = 400'000;
// Functions that call each other can grow a small file without bound.
constexpr int kMaxDepth = 32;
constexpr std::uint64_t kMaxInliningGrowthBytes = 64 * kMiB;
constexpr std::size_t kMaxPrefixLength = 100;

using MessagesByName = std::map<std::string, Message>;

// The names that the nodes of the graph, of a subgraph, or of one call to a function, can see.
struct Scope {
  std::map<std::string, TensorId> tensors;
  MessagesByName attributes;
  std::string prefix;
  int depth = 0;
  Scope* outer = nullptr;  // A subgraph also sees what it does not define itself.
};

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified_name(const std::string& domain, const std::string& name, const std::string& overload) {
  return (is_default_domain(domain) ? name : domain + "." + name) + (overload.empty() ? "" : ":" + overload);
}

void add_attribute(const Message& attribute, const Scope& scope, MessagesByName& attributes) {
  const std::string reference = attribute.text_of(AttributeField::reference);
  if (reference.empty()) {
    attributes.emplace(attribute.text_of(AttributeField::name), attribute);
  } else if (const auto found = scope.attributes.find(reference); found != scope.attributes.end()) {
    attributes.emplace(attribute.text_of(AttributeField::name), found->second);
  }
}

void check_node_count(std::size_t count) {
  if (count > kMaxNodes) fail("the model has more than {} nodes, which is the limit", kMaxNodes);
}

class GraphReader {
 public:
  explicit GraphReader(ModelFiles& files) : files_(files) {}

  RawModel read(const Message& model) {
    for (Message cursor = model; cursor.next();) {
      if (cursor.field() == ModelField::opset_import) read_opset(cursor.message());
      if (cursor.field() == ModelField::function) declare_function(cursor.message());
      if (cursor.field() == ModelField::metadata) {
        graph_.metadata.emplace_back(cursor.message().text_of(EntryField::key),
                                     cursor.message().text_of(EntryField::value));
      }
    }
    read_body(model.find(ModelField::graph)->message());
    return {std::move(graph_), opset_ != 0 ? opset_ : opset_of_functions_};
  }

 private:
  static std::int64_t default_domain_version(const Message& opset) {
    const std::optional<Message> version = opset.find(OpsetField::version);
    return version && is_default_domain(opset.text_of(OpsetField::domain)) ? version->integer() : 0;
  }

  void read_opset(const Message& opset) { opset_ = std::max(opset_, default_domain_version(opset)); }

  void declare_function(const Message& function) {
    functions_.emplace(qualified_name(function.text_of(FunctionField::domain), function.text_of(FunctionField::name),
                                      function.text_of(FunctionField::overload)),
                       function);
    for (Message cursor = function; cursor.next();) {
      if (cursor.field() != FunctionField::opset_import) continue;
      opset_of_functions_ = std::max(opset_of_functions_, default_domain_version(cursor.message()));
    }
  }

  void read_body(Message body) {
    // Counting first makes the refusal cost no memory.
    std::size_t nodes = 0;
    for (Message cursor = body; cursor.next();) check_node_count(nodes += cursor.field() == GraphField::node ? 1 : 0);
    Scope scope;
    std::vector<Message> inputs;
    while (body.next()) {
      read_contents(body, scope);
      if (body.field() == GraphField::input) inputs.push_back(body.message());
      if (body.field() == GraphField::output) read_output(body.message(), scope);
    }
    for (const Message& input : inputs) read_input(input, scope);
  }

  // The field of a graph or subgraph, if it is a node or a weight.
  void read_contents(const Message& field, Scope& scope) {
    if (field.field() == GraphField::node) read_node(field.message(), scope);
    if (field.field() == GraphField::sparse_initializer) fail("sparse weights are not supported");
    if (field.field() == GraphField::initializer) {
      graph::Tensor value = read_tensor(field.message(), files_);
      const TensorId id = tensor_named(value.name, scope);
      define_constant(id, std::move(value));
    }
  }

  // Returns its outputs. A loop's body gets `inputs`, which are scalars where they are the trip's number and condition.
  std::vector<TensorId> read_subgraph(const Node& node, const MessagesByName& attributes, const char* key, Scope& outer,
                                      std::span<const TensorId> inputs = {}) {
    const auto attribute = attributes.find(key);
    const std::optional<Message> found =
        attribute != attributes.end() ? attribute->second.find(AttributeField::graph) : std::nullopt;
    if (!found) fail("the {} \"{}\" has no {}", node.op, node.name, key);
    const Message body = found->message();
    Scope scope{{}, outer.attributes, outer.prefix, outer.depth + 1, &outer};
    if (scope.depth > kMaxDepth)
      fail("branches, loops and functions lie more than {} deep, which is the limit", kMaxDepth);
    declare_names(body, scope);

    std::size_t taken = 0;
    for (Message cursor = body; cursor.next();) {
      if (cursor.field() != GraphField::input || taken++ >= inputs.size()) continue;
      const std::optional<graph::Shape> shape = read_declaration(cursor.message()).shape;
      const TensorId own = define_name(cursor.message().text_of(ValueField::name), scope);
      Node pass{"Identity", node.name, {inputs[taken - 1]}, {own}};
      if (taken <= 2 && shape && shape->rank() == 1)
        pass = {"Unsqueeze", node.name, pass.inputs, {own}, {{"axes", std::vector<std::int64_t>{0}}}};
      graph_.nodes.push_back(std::move(pass));
    }
    if (taken < inputs.size())
      fail("the {} of \"{}\" takes {} inputs, and is given {}", key, node.name, taken, inputs.size());

    std::vector<TensorId> outputs;
    for (Message cursor = body; cursor.next();) {
      read_contents(cursor, scope);
      if (cursor.field() == GraphField::output) outputs.push_back(find_port(cursor.message(), scope).tensor);
    }
    return outputs;
  }

  // A subgraph's own names hide the same ones outside it, wherever in it they are defined.
  void declare_names(Message body, Scope& scope) {
    while (body.next()) {
      if (body.field() == GraphField::initializer) define_name(body.message().text_of(TensorField::name), scope);
      if (body.field() != GraphField::node) continue;
      for (Message node = body.message(); node.next();) {
        if (node.field() == NodeField::output) define_name(node.text(), scope);
      }
    }
  }

  void read_if(const Node& node, const MessagesByName& attributes, Scope& scope) {
    const std::vector<TensorId> yes = read_subgraph(node, attributes, "then_branch", scope);
    const std::vector<TensorId> no = read_subgraph(node, attributes, "else_branch", scope);
    if (yes.size() != no.size() || yes.size() < node.outputs.size())
      fail("the If \"{}\" has {} outputs, and its branches have {} and {}", node.name, node.outputs.size(), yes.size(),
           no.size());
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      graph_.nodes.push_back({"If", node.name, {node.input(0), yes[i], no[i]}, {node.outputs[i]}});
  }

  void read_loop(Node node, const MessagesByName& attributes, Scope& scope) {
    node.inputs.resize(std::max<std::size_t>(node.inputs.size(), 2), kNone);
    node.set("carried", static_cast<std::int64_t>(node.inputs.size() - 2));
    std::vector<TensorId> inputs(node.inputs.size());
    for (TensorId& id : inputs) id = add_tensor(node.name + "/input");
    graph_.nodes.push_back({"LoopInputs", node.name, {}, inputs});
    const std::vector<TensorId> outputs = read_subgraph(node, attributes, "body", scope, inputs);
    node.inputs.insert(node.inputs.end(), inputs.begin(), inputs.end());
    node.inputs.insert(node.inputs.end(), outputs.begin(), outputs.end());
    graph_.nodes.push_back(std::move(node));
  }

  // A name gets its tensor when it is first mentioned, since nodes can come in any order.
  TensorId tensor_named(const std::string& name, Scope& scope) {
    Scope* owner = &scope;
    while (owner->outer != nullptr && !owner->tensors.contains(name)) owner = owner->outer;
    return define_name(name, *owner);
  }

  TensorId define_name(const std::string& name, Scope& scope) {
    if (name.empty()) return kNone;
    const auto [entry, is_new] = scope.tensors.try_emplace(name, kNone);
    if (is_new) entry->second = add_tensor(scope.prefix + name);
    return entry->second;
  }

  TensorId add_tensor(std::string name) {
    if (graph_.tensors.size() >= kMaxTensors)
      fail("the model has more than {} tensors, which is the limit", kMaxTensors);
    return graph_.add({.name = std::move(name)});
  }

  void define_constant(TensorId id, graph::Tensor value) {
    if (id == kNone) return;
    graph::Tensor& tensor = graph_.tensor(id);
    if (tensor.constant) fail("the tensor \"{}\" is defined twice", tensor.name);
    value.name = std::move(tensor.name);
    tensor = std::move(value);
  }

  graph::Port find_port(const Message& value, Scope& scope) {
    std::string name = value.text_of(ValueField::name);
    if (name.empty()) fail("an input or output of the graph has no name");
    const TensorId id = tensor_named(name, scope);
    return {std::move(name), id};
  }

  void read_input(const Message& value, Scope& scope) {
    graph::Port port = find_port(value, scope);
    graph::Tensor& tensor = graph_.tensor(port.tensor);
    if (tensor.constant) return;  // Older exporters list every weight as an input.
    const Declaration declaration = read_declaration(value);
    if (!declaration.shape) fail("the input \"{}\" has no shape; export the model with one", port.name);
    port.declared_type = declaration.type;
    tensor.type = computed_type(declaration.type);
    tensor.shape = *declaration.shape;
    graph_.inputs.push_back(std::move(port));
  }

  void read_output(const Message& value, Scope& scope) {
    graph::Port port = find_port(value, scope);
    port.declared_type = read_declaration(value).type;
    graph_.outputs.push_back(std::move(port));
  }

  void read_node(const Message& message, Scope& scope) {
    check_node_count(++nodes_read_);
    Node node;
    node.op = qualified_name(message.text_of(NodeField::domain), message.text_of(NodeField::op_type),
                             message.text_of(NodeField::overload));
    node.name = scope.prefix + message.text_of(NodeField::name);
    MessagesByName attributes;
    for (Message cursor = message; cursor.next();) {
      if (cursor.field() == NodeField::input) node.inputs.push_back(tensor_named(cursor.text(), scope));
      if (cursor.field() == NodeField::output) node.outputs.push_back(tensor_named(cursor.text(), scope));
      if (cursor.field() == NodeField::attribute) add_attribute(cursor.message(), scope, attributes);
    }
    if (const auto function = functions_.find(node.op); function != functions_.end()) {
      const std::string prefix = node.name.substr(0, kMaxPrefixLength) + "/";
      inline_call(node, function->second, Scope{{}, std::move(attributes), prefix, scope.depth + 1});
    } else if (node.op == "If") {
      read_if(node, attributes, scope);
    } else if (node.op == "Loop") {
      read_loop(std::move(node), attributes, scope);
    } else if (node.op == "Constant") {
      if (node.outputs.size() != 1 || attributes.size() != 1)
        fail("the Constant \"{}\" must have one value", node.name);
      define_constant(node.outputs[0], read_constant(attributes.begin()->second));
    } else {
      add_node(std::move(node), attributes);
    }
  }

  void add_node(Node node, const MessagesByName& attributes) {
    if (node.op == "ConstantOfShape") {
      const auto value = attributes.find("value");
      graph::Tensor fill = value != attributes.end() ? read_constant(value->second) : graph::scalar_tensor(0.0F);
      if (fill.shape.element_count() != 1) fail("the ConstantOfShape \"{}\" must have one value", node.name);
      fill.shape = {};
      node.op = "Expand";
      node.inputs.insert(node.inputs.begin(), graph_.add(std::move(fill)));
    } else {
      node.attributes.reserve(attributes.size());
      for (const auto& [name, attribute] : attributes) {
        if (auto value = read_attribute(attribute)) node.attributes.emplace_back(name, std::move(*value));
      }
    }
    graph_.nodes.push_back(std::move(node));
  }

  graph::Tensor read_constant(const Message& attribute) {
    if (const auto tensor = attribute.find(AttributeField::tensor)) return read_tensor(tensor->message(), files_);
    const graph::Attribute value = read_attribute(attribute).value_or(std::string());
    if (const auto* integer = std::get_if<std::int64_t>(&value)) return graph::scalar_tensor(*integer);
    if (const auto* real = std::get_if<float>(&value)) return graph::scalar_tensor(*real);
    if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&value)) return graph::list_tensor(*integers);
    if (const auto* reals = std::get_if<std::vector<float>>(&value)) return graph::list_tensor(*reals);
    fail("constants that are text or sparse tensors are not supported");
  }

  void check_limits(const Message& function, const Scope& scope) {
    if (scope.depth > kMaxDepth) {
      fail("functions call each other more than {} deep, which is the limit", kMaxDepth);
    }
    inlined_bytes_ += function.rest().size();
    if (inlined_bytes_ > files_.model()->size() + kMaxInliningGrowthBytes) {
      fail("inlining its functions would add more than the limit of {}", format_byte_size(kMaxInliningGrowthBytes));
    }
  }

  void inline_call(const Node& call, const Message& function, Scope scope) {
    check_limits(function, scope);
    std::size_t inputs = 0;
    for (Message cursor = function; cursor.next();) {
      if (cursor.field() == FunctionField::input) scope.tensors.emplace(cursor.text(), call.input(inputs++));
      if (cursor.field() == FunctionField::default_attribute) add_attribute(cursor.message(), {}, scope.attributes);
    }
    for (Message cursor = function; cursor.next();) {
      if (cursor.field() == FunctionField::node) read_node(cursor.message(), scope);
    }
    // Through Identity, because a function may return one of its inputs, or one value twice.
    std::size_t outputs = 0;
    for (Message cursor = function; cursor.next() && outputs < call.outputs.size();) {
      if (cursor.field() != FunctionField::output) continue;
      graph_.nodes.push_back({"Identity", call.name, {tensor_named(cursor.text(), scope)}, {call.outputs[outputs++]}});
    }
  }

  ModelFiles& files_;
  graph::Graph graph_;
  MessagesByName functions_;
  std::int64_t opset_ = 0;
  std::int64_t opset_of_functions_ = 0;
  std::size_t nodes_read_ = 0;
  std::uint64_t inlined_bytes_ = 0;
};

}  // namespace

RawModel read_graph(const Message& model, ModelFiles& files) { return GraphReader(files).read(model); }

}  // namespace thimble::onnx
