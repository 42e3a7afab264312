#include "heap/core/site_tree.h"

#include "heap/core/record_space.h"
#include "heap/core/table_pages.h"

namespace thimble::heap {
namespace {

// A reader, or a kill, must never find an item counted before it is written.
std::uint32_t publish(record::Section& section) {
  return std::atomic_ref(section.count).fetch_add(1, std::memory_order_release);
}

bool is_same(const record::Frame& a, const record::Frame& b) {
  return a.return_address == b.return_address && a.caller == b.caller && a.module == b.module;
}

}  // namespace

std::uint32_t SiteTree::add(record::Header& header, const CallStack& stack, const std::uint32_t* modules,
                            std::size_t page_bytes) {
  const Locked locked(lock_);
  Index* const tables = locked ? index() : nullptr;
  if (tables == nullptr) return 0;
  const std::uint32_t frame = walk(header, *tables, stack, modules, page_bytes);
  std::uint32_t& site = tables->links[frame].site;
  if (site == 0 && frame != 0 && record::has_room<record::Site>(header, header.sites, 1, page_bytes)) {
    record::items<record::Site>(header, header.sites)[header.sites.count].frame = frame;
    site = publish(header.sites);
  }
  tables->sites.store(stack.hash, site + 1);
  return site;
}

void SiteTree::forget_hashes() {
  if (Index* const tables = index_.load()) tables->sites.clear();
}

void SiteTree::clear() {
  if (Index* const tables = index_.exchange(nullptr)) unmap_pages(tables, sizeof(Index));
}

SiteTree::Index* SiteTree::index() {
  if (Index* const tables = index_.load(std::memory_order_relaxed)) return tables;
  auto* const tables = static_cast<Index*>(TablePages{.wiped_on_fork = true}.reserve(sizeof(Index)));
  index_.store(tables, std::memory_order_release);
  return tables;
}

// Returns the innermost frame, or 0 if there is no room for it. Most of a stack is that of the one before.
std::uint32_t SiteTree::walk(record::Header& header, Index& index, const CallStack& stack, const std::uint32_t* modules,
                             std::size_t page_bytes) {
  const auto* const frames = record::items<record::Frame>(header, header.frames);
  std::uint32_t frame = 0;
  for (std::size_t level = 0; level < stack.depth; ++level) {
    const std::size_t i = stack.depth - 1 - level;
    const record::Frame wanted = {stack.addresses[i], frame, modules[i]};
    std::uint32_t& last = index.last_path[level];
    if (last == 0 || !is_same(frames[last], wanted)) last = frame_for(header, index.links, wanted, page_bytes);
    frame = last;
    if (frame == 0) break;
  }
  return frame;
}

std::uint32_t SiteTree::frame_for(record::Header& header, Links* links, const record::Frame& wanted,
                                  std::size_t page_bytes) {
  auto* const frames = record::items<record::Frame>(header, header.frames);
  std::uint32_t& first = links[wanted.caller].first_callee;
  for (std::uint32_t index = first; index != 0; index = links[index].next_sibling) {
    if (is_same(frames[index], wanted)) return index;
  }
  if (!record::has_room<record::Frame>(header, header.frames, 1, page_bytes)) return 0;
  frames[header.frames.count] = wanted;
  links[header.frames.count].next_sibling = first;
  first = publish(header.frames);
  return first;
}

}  // namespace thimble::heap
