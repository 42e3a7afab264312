#include "model/weight_store.h"

#include <algorithm>
#include <new>

#include "base/error.h"
#include "base/pages.h"
#include "model/guarded_mapping.h"

namespace thimble::model {
namespace {

constexpr std::size_t kAlignment = 64;

// Smaller blocks come from the heap, where they do not each waste part of a page.
bool takes_own_pages(std::size_t bytes) { return bytes >= 4 * page_bytes(); }

}  // namespace

const StoredBlock* WeightStore::find_stored(const program::WeightSpec& spec) const {
  const auto found = std::ranges::find(stored_.blocks, spec, &StoredBlock::spec);
  return found != stored_.blocks.end() ? &*found : nullptr;
}

bool WeightStore::offers(const program::WeightSpec& spec) const {
  return conv::is_lossless(spec.layout) || !stored_.file || find_stored(spec) != nullptr;
}

WeightBytes WeightStore::bytes_for(const graph::Graph& graph, std::span<const program::WeightSpec> specs) const {
  WeightBytes total;
  for (const program::WeightSpec& spec : specs) {
    const std::size_t bytes = program::block_bytes(graph, spec);
    if (const StoredBlock* stored = find_stored(spec)) {
      total.mapped += round_to_pages(stored->offset % page_bytes() + bytes);
      continue;
    }
    total.packed += takes_own_pages(bytes) ? round_to_pages(bytes) : bytes + 2 * kAlignment;
    total.packing = std::max(total.packing, program::packing_bytes(graph, spec));
  }
  return total;
}

Block WeightStore::load(const graph::Graph& graph, const program::WeightSpec& spec) const {
  const std::size_t bytes = program::block_bytes(graph, spec);
  if (const StoredBlock* stored = find_stored(spec)) {
    // A mapping for each block keeps the kernel from making its neighbours resident along with it.
    const std::size_t lead = stored->offset % page_bytes();
    const auto mapping =
        std::make_shared<GuardedMapping>(Pages(*stored_.file, stored->offset - lead, lead + bytes), has_failed_);
    mapping->pages().name("weights");
    return {mapping, mapping->pages().data() + lead};
  }
  if (takes_own_pages(bytes)) {
    const auto pages = std::make_shared<Pages>(bytes);
    pages->name("weights");
    pages->touch();
    program::pack_block(graph, spec, pages->data());
    return {pages, pages->data()};
  }
  const std::shared_ptr<std::byte> block(new (std::align_val_t{kAlignment}) std::byte[bytes](), [](std::byte* data) {
    operator delete[](data, std::align_val_t{kAlignment});
  });
  program::pack_block(graph, spec, block.get());
  return block;
}

std::vector<Block> WeightStore::acquire(const graph::Graph& graph, std::span<const program::WeightSpec> specs) {
  const std::lock_guard lock(mutex_);
  std::erase_if(loaded_, [](const Loaded& loaded) { return loaded.block.expired(); });
  std::vector<Block> blocks;
  blocks.reserve(specs.size());
  for (const program::WeightSpec& spec : specs) {
    const graph::ConstantPtr& constant = graph.tensor(spec.tensor).constant;
    Block block;
    for (const Loaded& loaded : loaded_) {
      if (!block && loaded.spec == spec && loaded.constant.lock() == constant) block = loaded.block.lock();
    }
    if (!block) {
      block = load(graph, spec);
      loaded_.push_back({spec, constant, block});
    }
    blocks.push_back(std::move(block));
  }
  return blocks;
}

std::optional<FileExtent> WeightStore::extent_of(const graph::Graph& graph, const program::WeightSpec& spec) const {
  const StoredBlock* stored = find_stored(spec);
  if (stored == nullptr || stored_.file->is_in_memory()) return std::nullopt;
  return FileExtent{stored->offset, program::block_bytes(graph, spec)};
}

bool WeightStore::stream(std::uint64_t offset, std::span<std::byte> out) const noexcept {
  bool is_whole = false;
  try {
    is_whole = stored_.file->read_some(offset, out) == out.size();
  } catch (const std::exception&) {
    is_whole = false;
  }
  if (!is_whole) *has_failed_ = true;
  return is_whole;
}

void WeightStore::require_sound() const {
  if (!stored_.file) return;
  stored_.file->require_unchanged();
  if (*has_failed_)
    fail("cannot read the weights in {} any more: its storage has failed or is gone", stored_.file->path());
}

}  // namespace thimble::model
