// Where the private tables get their memory: from the kernel, so that the heap being measured stays as it is.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/core/system_call.h"

namespace thimble::heap {

// The ledger knows the tables by these two marks together.
inline void mark_as_ours(const void* pages, std::size_t bytes) {
  advise_pages(pages, bytes, MADV_NOHUGEPAGE);
  advise_pages(pages, bytes, MADV_DONTDUMP);
}

struct TablePages {
  bool wiped_on_fork;         // For tables that a child process does not continue with.
  std::uint64_t* peak_bytes;  // Where the most ever held is published, if anywhere.
  std::atomic<std::uint64_t> held_bytes;

  // Zeroed, or null. The caller charges for what it touches.
  void* reserve(std::size_t bytes) const {
    void* const pages = map_pages(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    if (pages == nullptr) return nullptr;
    mark_as_ours(pages, bytes);
    if (wiped_on_fork) advise_pages(pages, bytes, MADV_WIPEONFORK);
    return pages;
  }

  void charge(std::size_t bytes) {
    const std::uint64_t held = held_bytes.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    if (peak_bytes != nullptr) raise_peak(held);
  }

  // Both of the above.
  template <class T>
  T* take(std::size_t count) {
    void* const pages = reserve(count * sizeof(T));
    if (pages != nullptr) charge(count * sizeof(T));
    return static_cast<T*>(pages);
  }

  template <class T>
  void give_back(T* items, std::size_t count) {
    if (items == nullptr) return;
    unmap_pages(items, count * sizeof(T));
    held_bytes.fetch_sub(count * sizeof(T), std::memory_order_relaxed);
  }

 private:
  void raise_peak(std::uint64_t held) const {
    const std::atomic_ref peak(*peak_bytes);
    for (std::uint64_t seen = peak.load(); seen < held && !peak.compare_exchange_weak(seen, held);) {
    }
  }
};

}  // namespace thimble::heap
