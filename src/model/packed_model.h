// Model files. A `.thimble` file holds a simplified graph and its weights in the layouts that the kernels read, so that
// they can be mapped and shared. It holds no plan. docs/packed-format.md specifies it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "graph/graph.h"
#include "model/weight_store.h"
#include "thimble/precision.h"

namespace thimble::model {

struct LoadedModel {
  graph::Graph graph;  // Already simplified. `weights` refers to its tensors by id.
  StoredWeights weights;
};

// Reads an ONNX or `.thimble` file, whatever its name. No weights are kept in memory or mapped.
LoadedModel load_model(const std::shared_ptr<const InputFile>& file);
LoadedModel load_model(const std::string& path);

struct PackOptions {
  bool winograd_copies = true;
  Precision precision = Precision::full;
};

struct PackedSizes {
  std::uint64_t file_bytes = 0;
  std::uint64_t weight_bytes = 0;
  std::uint64_t winograd_bytes = 0;
};

// `graph` is simplified. The file appears whole or not at all, and only one block of weights is held at a time.
PackedSizes write_packed_model(const graph::Graph& graph, const std::string& path, const PackOptions& options = {});

}  // namespace thimble::model
