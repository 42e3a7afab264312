// Where the private tables get their memory: from the kernel, so that the heap being measured stays as it is.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/core/system_call.h"

namespace thimble::heap {

struct TablePages {
  bool wiped_on_fork;         // For tables that a child process does not continue with.
  std::uint64_t* peak_bytes;  // Where the most ever held is published, if anywhere.
  std::atomic<std::uint64_t> held_bytes;

  // Zeroed, or null.
  template <class T>
  T* take(std::size_t count) {
    const std::size_t bytes = count * sizeof(T);
    void* pages = map_pages(bytes);
    if (pages == nullptr) return nullptr;
    if (wiped_on_fork) advise_pages(pages, bytes, MADV_WIPEONFORK);
    const std::uint64_t held = held_bytes.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    if (peak_bytes != nullptr) raise_peak(held);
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
