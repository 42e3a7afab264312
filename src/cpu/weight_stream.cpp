#include "cpu/weight_stream.h"

#include <algorithm>
#include <atomic>

#include "base/byte_size.h"

namespace thimble::cpu {
namespace {

// Threads share a block in pieces of this size. Less is read sooner than another thread starts.
constexpr std::size_t kPieceBytes = 32 * kKiB;

}  // namespace

WeightStream::WeightStream(const CompiledProgram& compiled, std::span<const plan::StagePlan> stages,
                           const model::WeightStore& store)
    : store_(&store) {
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    std::size_t bytes = 0;
    for (const program::WeightSpec& spec : compiled.workload().methods[stage][stages[stage].method].weights) {
      const std::optional<model::FileExtent>& extent = extents_.emplace_back(
          stages[stage].read_bytes > 0 ? store.extent_of(compiled.program().graph, spec) : std::nullopt);
      if (extent) bytes += bytes_in_arena(*extent);
    }
    THIMBLE_CHECK(bytes == stages[stage].read_bytes);
  }
}

std::vector<program::WeightSpec> WeightStream::others_of(std::span<const program::WeightSpec> all) const {
  std::vector<program::WeightSpec> others;
  for (std::size_t block = 0; block < all.size(); ++block) {
    if (!has(block)) others.push_back(all[block]);
  }
  return others;
}

void WeightStream::read(std::size_t first, std::span<const std::byte*> pointers, std::byte* place,
                        const conv::Workers& workers) const {
  THIMBLE_CHECK(first + pointers.size() <= extents_.size());
  std::atomic<bool> is_whole = true;
  for (std::size_t i = 0; i < pointers.size(); ++i) {
    const std::optional<model::FileExtent>& extent = extents_[first + i];
    if (!extent) continue;
    const auto pieces = static_cast<int>(divide_up(extent->bytes, kPieceBytes));
    const auto read_pieces = [&](int begin, int end, std::byte* /*workspace*/) {
      const std::size_t from = begin * kPieceBytes;
      const std::size_t to = std::min(end * kPieceBytes, extent->bytes);
      if (!store_->stream(extent->offset + from, {place + from, to - from})) is_whole = false;
    };
    // One call for each thread.
    workers.share(pieces, pieces > 1 ? plan::reading_ns(extent->bytes) : 0, read_pieces, /*least=*/pieces);
    pointers[i] = place;
    place += bytes_in_arena(*extent);
  }
  if (!is_whole) store_->require_sound();
}

}  // namespace thimble::cpu
