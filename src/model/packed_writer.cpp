#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/pages.h"
#include "model/packed_format.h"
#include "model/packed_model.h"
#include "program/narrow.h"
#include "program/narrow_weights.h"

namespace thimble::model {
namespace {

constexpr std::uint64_t kLargestPageBytes = 64 * kKiB;

// Lossless blocks come first: one for each way in which a constant is convolved, and a plain one for the others.
std::vector<StoredBlock> list_blocks(const graph::Graph& graph, const PackOptions& options) {
  std::vector<StoredBlock> blocks;
  std::vector<bool> is_stored(graph.tensors.size());
  const auto add = [&](const program::WeightSpec& spec) {
    if (is_stored[spec.tensor] && std::ranges::find(blocks, spec, &StoredBlock::spec) != blocks.end()) return;
    blocks.push_back({spec});
    is_stored[spec.tensor] = true;
  };
  std::optional<conv::Encoding> half;
  if (options.precision == Precision::half) half = program::half_encoding(kernels::default_set());
  for (const graph::Node& node : graph.nodes) {
    std::optional<program::WeightSpec> spec = program::packed_weights_of(graph, node);
    if (!spec) continue;
    spec->encoding = program::narrowest_encoding(graph, *spec, half);
    add(*spec);
  }
  for (graph::TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).constant && !is_stored[id]) add({.tensor = id});
  }
  // No plan would use the copies: neither one that rounds to bytes, nor one that computes in 16 bits.
  const bool rounds =
      std::ranges::any_of(graph.nodes, [](const graph::Node& node) { return node.op == "FakeQuantize"; });
  if (!options.winograd_copies || rounds || (half && kernels::default_set().half_dot != nullptr)) return blocks;
  for (const graph::Node& node : graph.nodes) {
    for (const program::WeightSpec& spec : program::winograd_weights_of(graph, node)) {
      const bool is_narrow =
          program::narrowest_encoding(graph, *program::packed_weights_of(graph, node), half) != conv::Encoding::float32;
      if (spec.layout == conv::Layout::winograd4_folded || (spec.layout != conv::Layout::winograd2 && !is_narrow))
        add(spec);
    }
  }
  return blocks;
}

// Aligning a block to its own size makes it touch few pages, whatever the page size of the machine that maps it.
PackedSizes place_blocks(const graph::Graph& graph, std::uint64_t start, std::span<StoredBlock> blocks) {
  PackedSizes sizes;
  std::uint64_t end = start;
  for (StoredBlock& block : blocks) {
    const std::uint64_t bytes = program::block_bytes(graph, block.spec);
    const bool is_lossless = conv::is_lossless(block.spec.layout);
    if (!is_lossless && sizes.winograd_bytes == 0) end = round_up(end, kLargestPageBytes);
    block.offset = round_up(end, std::clamp<std::uint64_t>(std::bit_floor(bytes), kBlockAlignment, kLargestPageBytes));
    end = checked_add(block.offset, bytes);
    (is_lossless ? sizes.weight_bytes : sizes.winograd_bytes) += bytes;
  }
  sizes.file_bytes = end + kChecksumBytes;
  return sizes;
}

class ChecksummedFile {
 public:
  explicit ChecksummedFile(const std::string& path) : file_(path) {}

  void write(std::span<const std::byte> bytes) {
    file_.write(bytes);
    checksum_.add(bytes);
    size_ += bytes.size();
  }

  void write_text(std::string_view text) { write(std::as_bytes(std::span(text))); }

  template <class T>
  void write_number(T value) {
    write(std::as_bytes(std::span(&value, 1)));
  }

  void pad_to(std::uint64_t offset) { write(std::vector<std::byte>(offset - size_)); }

  void commit() {
    write_number(checksum_.value());
    file_.commit();
  }

 private:
  AtomicFile file_;
  Checksum checksum_;
  std::uint64_t size_ = 0;
};

}  // namespace

PackedSizes write_packed_model(const graph::Graph& graph, const std::string& path, const PackOptions& options) {
  std::vector<StoredBlock> blocks = list_blocks(graph, options);
  const std::size_t description_bytes = encode_description(graph, blocks, options.precision).size();
  if (description_bytes > kMaxDescriptionBytes) {
    fail("the graph takes more than the limit of {} to describe", format_byte_size(kMaxDescriptionBytes));
  }
  const PackedSizes sizes = place_blocks(graph, kPackedHeaderBytes + description_bytes, blocks);

  ChecksummedFile file(path);
  file.write_text(kPackedMagic);
  file.write_number(kPackedVersion);
  file.write_number(static_cast<std::uint32_t>(description_bytes));
  file.write_number(sizes.file_bytes);
  file.write_text(encode_description(graph, blocks, options.precision));
  for (const StoredBlock& block : blocks) {
    file.pad_to(block.offset);
    const std::size_t bytes = program::block_bytes(graph, block.spec);
    if (bytes == 0) continue;
    const Pages packed(bytes);
    program::pack_block(graph, block.spec, packed.data());
    file.write(packed.bytes().first(bytes));
  }
  file.commit();
  return sizes;
}

}  // namespace thimble::model
