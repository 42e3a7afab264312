// Memory leaves the tables before it is released and enters them after it is obtained. Otherwise another thread could
// be given the same address in between. No lock is held while the real function runs, except mremap, which is both.
#include "heap/core/hooks.h"

#include <linux/mman.h>
#include <sys/mman.h>

#include "heap/core/route.h"

namespace thimble::heap::hooks {
namespace {

template <class Result, class... Arguments>
Result call_next(Function function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(route::next(function))(arguments...);
}

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// A block on its way out: no longer in the table, and not yet counted as freed.
struct Leaving {
  Lookup lookup = Lookup::kAbsent;
  Block block{};
};

// One call of the program's.
class Call {
 public:
  Call() : live_(route::enter()) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (live_ != nullptr) route::leave();
  }

  bool counted() const { return live_ != nullptr; }

  void* allocated(void* pointer, std::size_t bytes, const void* caller) const {
    if (!counted()) return pointer;
    if (pointer == nullptr) {
      route::count(Event::kFailedAllocation);
      return nullptr;
    }
    const Block block = {bytes < Block::kLargestBytes ? bytes : Block::kLargestBytes, route::site_of(caller)};
    Block replaced{};
    const Lookup lookup = live_->blocks.insert(address_of(pointer), block, replaced, live_->pages);
    if (lookup == Lookup::kFailed) {
      route::count(Event::kLost);
      return pointer;
    }
    if (lookup == Lookup::kPresent) {
      route::count(Event::kMissedFree);
      route::count_free(replaced.bytes, replaced.site);
    }
    route::count_allocation(block.bytes, block.site);
    return pointer;
  }

  Leaving take_out(void* pointer) const {
    Leaving leaving;
    leaving.lookup = live_->blocks.remove(address_of(pointer), leaving.block);
    if (leaving.lookup == Lookup::kAbsent && route::next(Function::kUsableSize) != nullptr) {
      leaving.block.bytes = call_next<std::size_t>(Function::kUsableSize, pointer);
    }
    return leaving;
  }

  void put_back(void* pointer, const Leaving& leaving) const {
    if (leaving.lookup != Lookup::kPresent) return;
    Block replaced{};
    if (live_->blocks.insert(address_of(pointer), leaving.block, replaced, live_->pages) == Lookup::kFailed) {
      route::count(Event::kLost);
    }
  }

  static void freed(const Leaving& leaving) {
    if (leaving.lookup == Lookup::kPresent) return route::count_free(leaving.block.bytes, leaving.block.site);
    route::count(leaving.lookup == Lookup::kAbsent ? Event::kUnknownFree : Event::kLost, leaving.block.bytes);
  }

  // Runs `change` on the program's mappings. False if they cannot be locked.
  template <class Change>
  bool with_mappings(Change change) const {
    const Locked locked(live_->mappings_lock);
    if (locked) change();
    if (!locked) route::count(Event::kLost);
    return static_cast<bool>(locked);
  }

  // The rest are for with_mappings(). A new mapping replaces whatever was at its address.
  void mapped(void* address, std::size_t bytes, MappingTag tag) const {
    unmapped(address, bytes);
    const MappedRange range = {address_of(address), address_of(address) + whole_pages(bytes), tag};
    if (!live_->mappings.add(range, live_->pages)) return route::count(Event::kLost);
    if (!tag.is_file) route::count(Event::kMap, range.end - range.begin, tag.site);
  }

  void unmapped(void* address, std::size_t bytes) const {
    const std::span<const MappedRange> ranges = known_mappings(address, bytes);
    for (const MappedRange& range : ranges) {
      if (!range.tag.is_file) route::count(Event::kUnmap, range.end - range.begin, range.tag.site);
    }
    live_->mappings.erase(ranges);
  }

  std::span<const MappedRange> known_mappings(void* address, std::size_t bytes) const {
    const std::uintptr_t begin = address_of(address);
    const std::uintptr_t end = begin + whole_pages(bytes);
    if (begin % live_->page_bytes != 0 || end <= begin) return {};  // The kernel refuses these.
    return live_->mappings.isolate(begin, end, live_->pages);
  }

 private:
  std::size_t whole_pages(std::size_t bytes) const { return (bytes + live_->page_bytes - 1) & -live_->page_bytes; }

  LiveMemory* live_;
};

}  // namespace

[[gnu::flatten]] void* malloc(std::size_t bytes, const void* caller) {
  const Call call;
  return call.allocated(call_next<void*>(Function::kMalloc, bytes), bytes, caller);
}

[[gnu::flatten]] void free(void* block) {
  const Call call;
  if (call.counted() && block != nullptr) Call::freed(call.take_out(block));
  call_next<void>(Function::kFree, block);
}

void* calloc(std::size_t count, std::size_t item_bytes, const void* caller) {
  const Call call;
  return call.allocated(call_next<void*>(Function::kCalloc, count, item_bytes), count * item_bytes, caller);
}

void* realloc(void* block, std::size_t bytes, const void* caller) {
  const Call call;
  if (!call.counted() || block == nullptr) {
    return call.allocated(call_next<void*>(Function::kRealloc, block, bytes), bytes, caller);
  }
  const Leaving leaving = call.take_out(block);
  void* const result = call_next<void*>(Function::kRealloc, block, bytes);
  if (result != nullptr || bytes == 0) {
    Call::freed(leaving);
    if (result == nullptr) return nullptr;
  } else {
    call.put_back(block, leaving);
  }
  return call.allocated(result, bytes, caller);
}

void* reallocarray(void* block, std::size_t count, std::size_t item_bytes, const void* caller) {
  std::size_t bytes = 0;
  // A size that no allocator grants leaves it to realloc to set errno.
  return realloc(block, __builtin_mul_overflow(count, item_bytes, &bytes) ? SIZE_MAX : bytes, caller);
}

int posix_memalign(void** block, std::size_t alignment, std::size_t bytes, const void* caller) {
  const Call call;
  const int error = call_next<int>(Function::kPosixMemalign, block, alignment, bytes);
  call.allocated(error == 0 ? *block : nullptr, bytes, caller);
  return error;
}

void* allocate_aligned(Function function, std::size_t alignment, std::size_t bytes, const void* caller) {
  const Call call;
  return call.allocated(call_next<void*>(function, alignment, bytes), bytes, caller);
}

void* allocate_paged(Function function, std::size_t bytes, const void* caller) {
  const Call call;
  return call.allocated(call_next<void*>(function, bytes), bytes, caller);
}

char* duplicate(const char* text, std::size_t most_bytes, const void* caller) {
  std::size_t length = 0;
  while (length < most_bytes && text[length] != '\0') ++length;
  auto* const copy = static_cast<char*>(malloc(length + 1, caller));
  if (copy == nullptr) return nullptr;
  __builtin_memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

void* try_new(std::size_t bytes, std::size_t alignment, const void* caller) {
  const Call call;
  const std::size_t asked = bytes == 0 ? 1 : bytes;
  void* block = nullptr;
  if (alignment <= sizeof(void*)) {
    block = call_next<void*>(Function::kMalloc, asked);
  } else if (call_next<int>(Function::kPosixMemalign, &block, alignment, asked) != 0) {
    block = nullptr;
  }
  // A failure is counted when the real operator tries again.
  return block == nullptr ? nullptr : call.allocated(block, bytes, caller);
}

void* mmap(void* address, std::size_t bytes, int protection, int flags, int descriptor, off_t offset,
           const void* caller) {
  const Call call;
  if (call.counted() && (flags & MAP_FIXED) != 0) route::count(Event::kReleasing, bytes);
  void* const result = call_next<void*>(Function::kMmap, address, bytes, protection, flags, descriptor, offset);
  if (!call.counted() || result == MAP_FAILED) return result;
  const MappingTag tag = {route::mapping_site_of(caller), 0, (flags & MAP_ANONYMOUS) == 0};
  call.with_mappings([&] { call.mapped(result, bytes, tag); });
  return result;
}

int munmap(void* address, std::size_t bytes) {
  const Call call;
  if (call.counted()) {
    route::count(Event::kReleasing, bytes);
    call.with_mappings([&] { call.unmapped(address, bytes); });
  }
  return call_next<int>(Function::kMunmap, address, bytes);
}

void* mremap(void* address, std::size_t old_bytes, std::size_t new_bytes, int flags, void* new_address,
             const void* caller) {
  const Call call;
  const auto next =
      reinterpret_cast<void* (*)(void*, std::size_t, std::size_t, int, ...)>(route::next(Function::kMremap));
  if (!call.counted()) return next(address, old_bytes, new_bytes, flags, new_address);
  if (new_bytes < old_bytes) route::count(Event::kReleasing, old_bytes - new_bytes);
  const std::uint32_t site = route::mapping_site_of(caller);
  void* result = MAP_FAILED;
  const bool done = call.with_mappings([&] {
    result = next(address, old_bytes, new_bytes, flags, new_address);
    if (result == MAP_FAILED) return;
    const std::span<const MappedRange> known = call.known_mappings(address, old_bytes);
    if (known.empty()) return call.unmapped(result, new_bytes);
    const MappingTag tag = {site, known[0].tag.name, known[0].tag.is_file};
    if ((flags & MREMAP_DONTUNMAP) == 0) call.unmapped(address, old_bytes);
    call.mapped(result, new_bytes, tag);
  });
  return done ? result : next(address, old_bytes, new_bytes, flags, new_address);
}

}  // namespace thimble::heap::hooks
