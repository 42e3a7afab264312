#include "model/weight_store.h"

#include <algorithm>
#include <new>

#include "base/pages.h"

namespace thimble::model {
namespace {

constexpr std::size_t kAlignment = 64;

// Smaller blocks come from the heap, where they do not each waste part of a page.
bool takes_own_pages(std::size_t bytes) { return bytes >= 4 * page_bytes(); }

Block share(Pages pages, std::size_t offset) {
  pages.name("weights");
  const auto owner = std::make_shared<Pages>(std::move(pages));
  return {owner, owner->data() + offset};
}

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
    return share(Pages(*stored_.file, stored->offset - lead, lead + bytes), lead);
  }
  if (takes_own_pages(bytes)) {
    Pages pages(bytes);
    pages.touch();
    program::pack_block(graph, spec, pages.data());
    return share(std::move(pages), 0);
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

}  // namespace thimble::model
