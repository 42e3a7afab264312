// Gives plans their blocks of weights: mapped from a `.thimble` file where it has them, and packed from the graph's
// constants otherwise. A block is shared by all its users and is released with the last of them. A plan that has no
// room for a stored block can instead read it from the file whenever it is needed.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/file.h"
#include "graph/graph.h"
#include "program/weights.h"
#include "thimble/precision.h"

namespace thimble::model {

struct StoredBlock {
  program::WeightSpec spec;
  std::uint64_t offset = 0;  // A multiple of 64. The block's program::block_bytes() lie inside the file.
};

// The blocks of a `.thimble` file. Only the pages of those that a plan uses are mapped.
struct StoredWeights {
  std::shared_ptr<const InputFile> file;  // Null for a model that is not packed.
  std::vector<StoredBlock> blocks;
  Precision precision = Precision::full;  // A model that was packed in half precision always runs in it.
};

using Block = std::shared_ptr<const std::byte>;

struct WeightBytes {
  std::size_t mapped = 0;   // Clean pages of the file, shared with other processes.
  std::size_t packed = 0;   // Private memory.
  std::size_t packing = 0;  // Held only while packing.

  std::size_t resident() const { return mapped + packed; }
};

struct FileExtent {
  std::uint64_t offset = 0;
  std::size_t bytes = 0;
};

// Safe to use from many threads. Each call takes the specialised graph that the specs refer to.
class WeightStore {
 public:
  explicit WeightStore(StoredWeights stored) : stored_(std::move(stored)) {}

  Precision precision() const { return stored_.precision; }

  // A packed model offers only the Winograd copies that it stores, so that its weights stay shared.
  bool offers(const program::WeightSpec& spec) const;

  WeightBytes bytes_for(const graph::Graph& graph, std::span<const program::WeightSpec> specs) const;

  // One block for each spec.
  std::vector<Block> acquire(const graph::Graph& graph, std::span<const program::WeightSpec> specs);

  // Where a block can be streamed from. Nothing if the model's file lacks it, or is itself in memory.
  std::optional<FileExtent> extent_of(const graph::Graph& graph, const program::WeightSpec& spec) const;
  // Fills `out` from such an extent. False if it cannot, and require_sound() then says why.
  bool stream(std::uint64_t offset, std::span<std::byte> out) const noexcept;

  // Throws unless all that has been read from mapped and streamed blocks so far was the model's own. A run's results
  // count only if this passes after it.
  void require_sound() const;

 private:
  struct Loaded {
    program::WeightSpec spec;
    std::weak_ptr<const graph::Constant> constant;  // Constants folded from shapes differ from plan to plan.
    std::weak_ptr<const std::byte> block;
  };

  const StoredBlock* find_stored(const program::WeightSpec& spec) const;
  Block load(const graph::Graph& graph, const program::WeightSpec& spec) const;

  StoredWeights stored_;
  std::mutex mutex_;
  std::vector<Loaded> loaded_;
  // Whether a read of the file has failed. Blocks can outlive the store.
  const std::shared_ptr<std::atomic<bool>> has_failed_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace thimble::model
