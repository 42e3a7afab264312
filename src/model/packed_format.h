// What the writer and the reader of `.thimble` files agree on:
//   header | description | lossless blocks | Winograd blocks | checksum of all that comes before it
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "model/weight_store.h"

namespace thimble::model {

inline constexpr std::string_view kPackedMagic = "\x89THIMBLE";
inline constexpr std::uint32_t kPackedVersion = 2;     // Every earlier one is read too.
inline constexpr std::size_t kPackedHeaderBytes = 24;  // The magic, the version and two sizes.
inline constexpr std::size_t kChecksumBytes = 8;
inline constexpr std::size_t kBlockAlignment = 64;
inline constexpr std::size_t kMaxDescriptionBytes = std::size_t{64} << 20;

// XXH64 with seed 0.
class Checksum {
 public:
  Checksum();
  ~Checksum();

  void add(std::span<const std::byte> bytes);
  std::uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The length depends on the number of blocks, but not on their offsets.
std::string encode_description(const graph::Graph& graph, std::span<const StoredBlock> blocks, Precision precision);

struct Description {
  graph::Graph graph;  // Its constants have a type and a shape, but no value yet.
  std::vector<StoredBlock> blocks;
  Precision precision = Precision::full;
};

// Checks that every id, type and count is in range, but not that the parts fit together.
Description decode_description(std::span<const std::byte> bytes, std::uint32_t version);

}  // namespace thimble::model
