// Remembers the answers to slow questions, for all threads and without a lock. All zeroes is an empty cache.
// It starts with one page and doubles as it fills, so only what is needed becomes resident.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace thimble::heap {

// The key is stored XORed with the value, so halves of two racing writes match neither key. Neither is ever 0.
class CacheEntry {
 public:
  struct Pair {
    std::uint64_t key = 0;
    std::uint64_t value = 0;
  };

  Pair get() const {
    const std::uint64_t value = value_.load(std::memory_order_relaxed);
    return {check_.load(std::memory_order_relaxed) ^ value, value};
  }

  void set(Pair pair) {
    check_.store(pair.key ^ pair.value, std::memory_order_relaxed);
    value_.store(pair.value, std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> check_;
  std::atomic<std::uint64_t> value_;
};

template <std::size_t kMostBuckets>
class LossyCache {
 public:
  // 0 if the key is not there. It has no branch on which way has the key: that could not be predicted, and would keep
  // the processor from going on while the bucket comes from memory.
  std::uint64_t find(std::uint64_t key) const {
    const CacheEntry* const bucket = buckets_[bucket_of(key, bucket_count())];
    std::uint64_t found = 0;
#pragma GCC unroll 4
    for (int way = kWays - 1; way >= 0; --way) {
      const CacheEntry::Pair pair = bucket[way].get();
      found = __builtin_expect_with_probability(pair.key == key, true, 0.5) ? pair.value : found;
    }
    return found;
  }

  void store(std::uint64_t key, std::uint64_t value) {
    if (stores_.fetch_add(1, std::memory_order_relaxed) == kWays / 2 * bucket_count()) grow();
    push({key, value}, bucket_count());
  }

  void clear() {
    for (std::size_t i = 0; i < bucket_count(); ++i) {
      for (CacheEntry& entry : buckets_[i]) entry.set({});
    }
    stores_.store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr int kWays = 4;
  static constexpr std::size_t kFirstBuckets = 64;

  static std::size_t bucket_of(std::uint64_t key, std::size_t count) {
    return (key * 0x9e3779b97f4a7c15 >> 40) & (count - 1);
  }
  std::size_t bucket_count() const { return kFirstBuckets + added_buckets_.load(std::memory_order_relaxed); }

  // The bucket's oldest entry drops out.
  void push(CacheEntry::Pair pair, std::size_t count) {
    CacheEntry* const bucket = buckets_[bucket_of(pair.key, count)];
    for (int way = kWays - 1; way > 0; --way) bucket[way].set(bucket[way - 1].get());
    bucket[0].set(pair);
  }

  // Each entry stays in its bucket, or moves up by the old count.
  void grow() {
    const std::size_t count = bucket_count();
    if (count == kMostBuckets) return;
    for (std::size_t i = 0; i < count; ++i) {
      CacheEntry::Pair pairs[kWays];
      for (int way = 0; way < kWays; ++way) {
        pairs[way] = buckets_[i][way].get();
        buckets_[i][way].set({});
      }
      for (int way = kWays; way-- > 0;) {
        if (pairs[way].value != 0) push(pairs[way], 2 * count);
      }
    }
    added_buckets_.store(2 * count - kFirstBuckets, std::memory_order_relaxed);
  }

  std::atomic<std::size_t> added_buckets_;
  std::atomic<std::size_t> stores_;
  alignas(64) CacheEntry buckets_[kMostBuckets][kWays];
};

}  // namespace thimble::heap
