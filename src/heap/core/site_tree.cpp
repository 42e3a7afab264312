#include "heap/core/site_tree.h"

#include <atomic>

#include "heap/core/record_space.h"

namespace thimble::heap {
namespace {

// A reader, or a kill, must never find an item counted before it is written.
std::uint32_t publish(record::Section& section) {
  return std::atomic_ref(section.count).fetch_add(1, std::memory_order_release);
}

}  // namespace

std::uint32_t SiteTree::add(record::Header& header, std::uint64_t hash, Stack stack, const std::uint32_t* modules,
                            std::size_t page_bytes) {
  const Locked locked(lock_);
  if (!locked) return 0;
  const std::uint32_t site = add_locked(header, stack, modules, page_bytes);
  recent_.store(hash, site + 1);
  return site;
}

void SiteTree::clear(const record::Header& header) {
  if (links_ != nullptr) unmap_pages(links_, header.frames.capacity * sizeof(Links));
  links_ = nullptr;
  recent_.clear();
}

std::uint32_t SiteTree::add_locked(record::Header& header, Stack stack, const std::uint32_t* modules,
                                   std::size_t page_bytes) {
  if (links_ == nullptr) {
    const std::size_t bytes = header.frames.capacity * sizeof(Links);
    links_ = static_cast<Links*>(map_pages(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE));
    if (links_ == nullptr) return 0;
    advise_pages(links_, bytes, MADV_NOHUGEPAGE);
    advise_pages(links_, bytes, MADV_WIPEONFORK);
  }
  std::uint32_t frame = 0;
  for (std::size_t i = stack.size(); i-- > 0;) {
    frame = frame_for(header, {stack[i], frame, modules[i]}, page_bytes);
    if (frame == 0) return 0;
  }
  std::uint32_t& site = links_[frame].site;
  if (site == 0 && frame != 0 && record::has_room<record::Site>(header, header.sites, 1, page_bytes)) {
    record::items<record::Site>(header, header.sites)[header.sites.count].frame = frame;
    site = publish(header.sites);
  }
  return site;
}

std::uint32_t SiteTree::frame_for(record::Header& header, const record::Frame& wanted, std::size_t page_bytes) {
  auto* const frames = record::items<record::Frame>(header, header.frames);
  std::uint32_t& first = links_[wanted.caller].first_callee;
  for (std::uint32_t index = first; index != 0; index = links_[index].next_sibling) {
    if (frames[index].return_address == wanted.return_address && frames[index].module == wanted.module) return index;
  }
  if (!record::has_room<record::Frame>(header, header.frames, 1, page_bytes)) return 0;
  frames[header.frames.count] = wanted;
  links_[header.frames.count].next_sibling = first;
  first = publish(header.frames);
  return first;
}

}  // namespace thimble::heap
