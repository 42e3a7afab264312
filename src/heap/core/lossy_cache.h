// Remembers the answers to slow questions, for all threads and without a lock. All zeroes is an empty cache.
// An entry stores its key XORed with its value, so halves of two racing writes match neither key.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace thimble::heap {

// Keys and values are never 0.
template <int kBucketBits>
class LossyCache {
 public:
  // 0 if the key is not there.
  std::uint64_t find(std::uint64_t key) const {
    for (const Entry& entry : buckets_[bucket_of(key)]) {
      const std::uint64_t value = entry.value.load(std::memory_order_relaxed);
      if ((entry.check.load(std::memory_order_relaxed) ^ value) == key) return value;
    }
    return 0;
  }

  void store(std::uint64_t key, std::uint64_t value) {
    Entry* const bucket = buckets_[bucket_of(key)];
    for (int way = kWays - 1; way > 0; --way) {
      bucket[way].set(bucket[way - 1].check.load(std::memory_order_relaxed),
                      bucket[way - 1].value.load(std::memory_order_relaxed));
    }
    bucket[0].set(key ^ value, value);
  }

  // Writes only to entries in use, so that untouched pages stay out of the resident set.
  void clear() {
    for (auto& bucket : buckets_) {
      for (Entry& entry : bucket) {
        if (entry.value.load(std::memory_order_relaxed) != 0) entry.set(0, 0);
      }
    }
  }

 private:
  static constexpr int kWays = 4;

  struct Entry {
    std::atomic<std::uint64_t> check;
    std::atomic<std::uint64_t> value;

    void set(std::uint64_t new_check, std::uint64_t new_value) {
      check.store(new_check, std::memory_order_relaxed);
      value.store(new_value, std::memory_order_relaxed);
    }
  };

  static std::size_t bucket_of(std::uint64_t key) { return key * 0x9e3779b97f4a7c15 >> (64 - kBucketBits); }

  alignas(64) Entry buckets_[1 << kBucketBits][kWays];
};

}  // namespace thimble::heap
