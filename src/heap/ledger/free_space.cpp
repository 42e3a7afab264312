#include "heap/ledger/free_space.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "base/paths.h"
#include "heap/ledger/anonymous_pages.h"
#include "heap/ledger/page_map.h"
#include "heap/proc/remote_memory.h"

namespace thimble::heap {
namespace {

constexpr std::uint64_t kAlignment = 16;
constexpr std::uint64_t kSizeOffset = 8;
constexpr std::uint64_t kLinkOffset = 16;
constexpr std::uint64_t kSmallestChunk = 32;
constexpr std::uint64_t kPreviousInUse = 1;
constexpr std::uint64_t kFlagBits = 7;
// The first chunk follows a header whose size depends on the version.
constexpr std::uint64_t kLargestHeaderBytes = 4096;
// In an arena, its fast bins come just before its pointer to the last chunk.
constexpr std::uint64_t kFastBins = 10;
constexpr std::uint64_t kLastChunkOffset = 96;
constexpr int kWalkAttempts = 3;

// A walk reads many words of each page. Pages that are not resident read as zero, so that none is brought in.
class HeapImage {
 public:
  HeapImage(const RemoteMemory& memory, const PageMap& pages, std::uint64_t begin, std::uint64_t end)
      : memory_(memory), begin_(begin), end_(end), present_((end - begin) / page_bytes_ + 1), words_(page_bytes_ / 8) {
    pages.for_each_present(begin, end, [this](const PresentPage& page) { present_[index_of(page.address)] = true; });
  }

  std::uint64_t begin() const { return begin_; }
  std::uint64_t end() const { return end_; }

  std::uint64_t word(std::uint64_t address) {
    if (address < begin_ || address >= end_ || !present_[index_of(address)]) return 0;
    if (const std::uint64_t page = address - address % page_bytes_; page != loaded_) {
      if (!memory_.try_read(page, std::as_writable_bytes(std::span(words_)))) return 0;
      loaded_ = page;
    }
    return words_[address % page_bytes_ / 8];
  }

  std::uint64_t resident_bytes(std::uint64_t begin, std::uint64_t end) const {
    std::uint64_t bytes = 0;
    for (std::uint64_t at = begin, next = 0; at < end; at = next) {
      next = std::min(end, at - at % page_bytes_ + page_bytes_);
      if (present_[index_of(at)]) bytes += next - at;
    }
    return bytes;
  }

 private:
  std::size_t index_of(std::uint64_t address) const { return (address - begin_) / page_bytes_; }

  const RemoteMemory& memory_;
  std::uint64_t page_bytes_ = page_bytes();
  std::uint64_t begin_;
  std::uint64_t end_;
  std::vector<bool> present_;
  std::vector<std::uint64_t> words_;
  std::uint64_t loaded_ = 0;
};

struct Walk {
  std::uint64_t free_bytes = 0;
  std::uint64_t last_chunk = 0;
};

std::optional<Walk> walk_from(HeapImage& heap, std::uint64_t chunk) {
  if ((heap.word(chunk + kSizeOffset) & kPreviousInUse) == 0) return std::nullopt;
  for (Walk walk;;) {
    const std::uint64_t bytes = heap.word(chunk + kSizeOffset) & ~kFlagBits;
    const std::uint64_t left = heap.end() - chunk;
    // A heap that its arena has moved on from ends with two empty chunks.
    if (left <= kSmallestChunk && bytes <= kAlignment) return walk;
    if (bytes < kSmallestChunk || bytes % kAlignment != 0 || bytes > left) return std::nullopt;
    if (bytes == left || (heap.word(chunk + bytes + kSizeOffset) & kPreviousInUse) == 0) {
      walk.free_bytes += heap.resident_bytes(chunk, chunk + bytes);
    }
    if (bytes == left) return Walk{walk.free_bytes, chunk};
    chunk += bytes;
  }
}

std::optional<Walk> walk(HeapImage& heap) {
  for (std::uint64_t first = heap.begin(); first < std::min(heap.end(), heap.begin() + kLargestHeaderBytes);
       first += kAlignment) {
    if (const std::optional<Walk> found = walk_from(heap, first)) return found;
  }
  return std::nullopt;
}

class Examiner {
 public:
  Examiner(pid_t pid, const std::vector<Mapping>& mappings)
      : mappings_(mappings), memory_(pid, RemoteMemory::Access::kRead), pages_(pid) {}

  FreeSpace examine() {
    std::uint64_t main_begin = 0;
    std::uint64_t main_end = 0;
    for (const Mapping& mapping : mappings_) {
      if (mapping.name == "[heap]") {
        if (main_begin == 0) main_begin = mapping.begin;
        main_end = mapping.end;
      } else if (mapping.permissions == "rw-p" && mapping.inode == 0 && bytes_of(mapping.fields, "Rss") > 0) {
        add_arena_heaps(mapping);
      }
    }
    if (main_begin != 0) add_heap(main_begin, main_end, 0);
    return found_;
  }

 private:
  std::uint64_t word(std::uint64_t address) const {
    std::uint64_t value = 0;
    return memory_.try_read(address, std::as_writable_bytes(std::span(&value, 1))) ? value : 0;
  }

  void add_arena_heaps(const Mapping& mapping) {
    for (std::uint64_t begin = round_up(mapping.begin, kArenaBytes); begin < mapping.end; begin += kArenaBytes) {
      pages_.for_each_present(begin, begin + 1, [&](const PresentPage&) {
        if (const auto header = arena_header_at(memory_, mapping, begin))
          add_heap(begin, begin + header->bytes, header->arena);
      });
    }
  }

  // `arena` is 0 for the main one.
  void add_heap(std::uint64_t begin, std::uint64_t end, std::uint64_t arena) {
    for (int attempt = 1;; ++attempt) {
      HeapImage heap(memory_, pages_, begin, end);
      if (const std::optional<Walk> walked = walk(heap)) {
        found_.resident_bytes += walked->free_bytes;
        const std::uint64_t field = arena != 0 ? arena + kLastChunkOffset : find_in_c_library(walked->last_chunk);
        if (field != 0 && walked->last_chunk != 0 && word(field) == walked->last_chunk) add_fast_bins(field);
        return;
      }
      if (attempt < kWalkAttempts) continue;
      found_.unexamined_bytes += heap.resident_bytes(begin, end);
      return;
    }
  }

  // The main arena is among the library's data, and has no symbol.
  std::uint64_t find_in_c_library(std::uint64_t value) const {
    for (const Mapping& mapping : mappings_) {
      const std::string_view name = file_name(mapping.name);
      if (mapping.permissions != "rw-p" || !(name.starts_with("libc.so") || name.starts_with("libc-"))) continue;
      HeapImage data(memory_, pages_, mapping.begin, mapping.end);
      for (std::uint64_t address = mapping.begin; address < mapping.end; address += 8) {
        if (data.word(address) == value) return address;
      }
    }
    return 0;
  }

  // Every chunk must have its bin's size, so a version without fast bins yields nothing.
  void add_fast_bins(std::uint64_t last_chunk_field) {
    for (std::uint64_t bin = 0; bin < kFastBins; ++bin) {
      const std::uint64_t bytes = kSmallestChunk + bin * kAlignment;
      const auto belongs = [&](std::uint64_t chunk) {
        return chunk % kAlignment == 0 && (word(chunk + kSizeOffset) & ~kFlagBits) == bytes;
      };
      std::set<std::uint64_t> seen;
      for (std::uint64_t chunk = word(last_chunk_field - 8 * (kFastBins - bin));
           belongs(chunk) && seen.insert(chunk).second;) {
        found_.resident_bytes += bytes;
        // From glibc 2.32 on, a link is masked with its own address.
        const std::uint64_t link = word(chunk + kLinkOffset);
        const std::uint64_t unmasked = link ^ (chunk + kLinkOffset) >> 12;
        chunk = belongs(unmasked) ? unmasked : link;
      }
    }
  }

  const std::vector<Mapping>& mappings_;
  RemoteMemory memory_;
  PageMap pages_;
  FreeSpace found_;
};

}  // namespace

FreeSpace free_space_of(pid_t pid, const std::vector<Mapping>& mappings) { return Examiner(pid, mappings).examine(); }

}  // namespace thimble::heap
