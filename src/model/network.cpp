#include "model/network.h"

#include "model/packed_model.h"
#include "passes/simplify.h"

namespace thimble::model {
namespace {

// What an object takes beyond its own size and that of its strings: malloc's headers and rounding, and small vectors.
constexpr std::size_t kBytesPerName = 16;
constexpr std::size_t kBytesPerConstant = 160;
constexpr std::size_t kBytesPerNode = 96;
constexpr std::size_t kBytesPerAttribute = 128;
constexpr std::size_t kBytesPerMetadataEntry = 96;

NetworkPtr read_network(const std::shared_ptr<const InputFile>& file) {
  LoadedModel model = load_model(file);
  file->require_unchanged();
  return std::make_shared<Network>(file->path(), std::move(model.graph), std::move(model.weights));
}

}  // namespace

NetworkPtr load_network(const std::string& path) {
  return read_network(std::make_shared<const InputFile>(path, InputFile::Changes::refused));
}

NetworkPtr load_network(std::span<const std::byte> bytes, std::string name) {
  return read_network(std::make_shared<const InputFile>(bytes, std::move(name)));
}

NetworkPtr make_network(std::string name, graph::Graph graph) {
  passes::simplify(graph);
  return std::make_shared<Network>(std::move(name), std::move(graph), StoredWeights());
}

std::size_t heap_bytes(const graph::Graph& graph) {
  std::size_t bytes = graph.tensors.capacity() * sizeof(graph::Tensor) + graph.nodes.capacity() * sizeof(graph::Node);
  for (const graph::Tensor& tensor : graph.tensors) {
    bytes += tensor.name.capacity() + kBytesPerName;
    if (!tensor.constant) continue;
    bytes += kBytesPerConstant + (tensor.constant->data() != nullptr ? tensor.constant->size_bytes() : 0);
  }
  for (const graph::Node& node : graph.nodes) {
    bytes += node.name.capacity() + kBytesPerNode + node.attributes.capacity() * kBytesPerAttribute;
  }
  for (const auto& [key, value] : graph.metadata) bytes += key.capacity() + value.capacity() + kBytesPerMetadataEntry;
  return bytes;
}

}  // namespace thimble::model
