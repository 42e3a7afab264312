#include "onnx/import.h"

#include <map>

#include "base/byte_size.h"
#include "base/error.h"
#include "graph/edit.h"
#include "onnx/expand.h"
#include "onnx/foreign_file.h"
#include "onnx/read_graph.h"
#include "onnx/schema.h"
#include "onnx/upgrade.h"
#include "ops/operator.h"

namespace thimble::onnx {
namespace {

// Protobuf's own limit. Larger models keep their weights in other files.
constexpr std::uint64_t kMaxFileBytes = 2 * kGiB;

// Walks the top level only, which is enough to tell a model from another file, and a whole one from a part.
void check_is_model(const Message& model) {
  const InputFile& file = model.window().file();
  bool starts_like_onnx = false;
  std::string problem = "the file ends before its graph; download or export it again";
  try {
    Message first = model;
    starts_like_onnx = first.next() && first.field() == ModelField::ir_version && !first.is_delimited();
    if (model.find(ModelField::graph) && model.find(ModelField::ir_version)) return;
  } catch (const Error& error) {
    problem = error.what();
  }
  if (const std::string_view description = describe_foreign_file(file); !description.empty()) {
    fail("{} is {}", file.path(), description);
  }
  if (!starts_like_onnx) fail("{} is not an ONNX model", file.path());
  fail("{}: {}", file.path(), problem);
}

void check_opset(std::int64_t opset) {
  if (opset > kNewestOpset) {
    fail("it uses opset {}, and the newest that thimble knows is {}; export it with an older one", opset, kNewestOpset);
  }
  if (opset <= 0) fail("it names no ONNX opset, so it may be cut short; download or export it again");
}

void check_operators(const graph::Graph& graph) {
  std::map<std::string_view, int> unsupported;
  for (const graph::Node& node : graph.nodes) {
    if (!ops::is_supported(node.op)) ++unsupported[node.op];
  }
  if (unsupported.empty()) return;
  std::string list;
  for (const auto& [op, count] : unsupported) {
    list += format("{}{} ({} node{})", list.empty() ? "" : ", ", op, count, count == 1 ? "" : "s");
  }
  fail("it uses operators that thimble does not support: {}; docs/operators.md lists those that it does", list);
}

graph::Graph convert(const Message& model, ModelFiles& files) {
  auto [graph, opset] = read_graph(model, files);
  if (graph.outputs.empty()) fail("the graph has no outputs");
  check_opset(opset);
  graph::sort_nodes(graph);
  graph::remove_identities(graph);
  upgrade(graph, opset);
  expand_compound_operators(graph);
  graph::remove_identities(graph);
  check_operators(graph);
  return std::move(graph);
}

}  // namespace

graph::Graph import_model(const std::string& path) {
  return import_model(std::make_shared<const InputFile>(path, InputFile::Changes::refused));
}

graph::Graph import_model(std::shared_ptr<const InputFile> file) {
  ModelFiles files(std::move(file));
  const std::string& path = files.model()->path();
  if (files.model()->size() > kMaxFileBytes) {
    fail("{} is larger than the limit of {} for an ONNX file", path, format_byte_size(kMaxFileBytes));
  }
  FileWindow window(*files.model());
  const Message model(window, {0, files.model()->size()});
  check_is_model(model);
  try {
    return convert(model, files);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace thimble::onnx
