// The part of a budget that decoders and encoders share. Each takes from it before it allocates, from any thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace thimble::video {

class Allowance {
 public:
  explicit Allowance(std::size_t total_bytes = SIZE_MAX) : total_bytes_(total_bytes) {}

  std::size_t total_bytes() const { return total_bytes_; }
  std::size_t taken_bytes() const { return taken_bytes_; }
  bool is_bounded() const { return total_bytes_ != SIZE_MAX; }

  bool take(std::size_t bytes) {
    std::size_t taken = taken_bytes_;
    while (bytes <= total_bytes_ - taken) {
      if (taken_bytes_.compare_exchange_weak(taken, taken + bytes)) return true;
    }
    return false;
  }

  void give_back(std::size_t bytes) { taken_bytes_ -= bytes; }

 private:
  const std::size_t total_bytes_;
  std::atomic<std::size_t> taken_bytes_ = 0;
};

// One user's part of an allowance.
class Share {
 public:
  explicit Share(Allowance& allowance) : allowance_(allowance) {}
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() { allowance_.give_back(bytes_); }

  std::size_t bytes() const { return bytes_; }

  // Returns 0 on success. Otherwise nothing changes, and it returns the total that the allowance would need.
  [[nodiscard]] std::size_t resize(std::size_t bytes) {
    if (bytes > bytes_ && !allowance_.take(bytes - bytes_)) return allowance_.taken_bytes() + bytes - bytes_;
    if (bytes < bytes_) allowance_.give_back(bytes_ - bytes);
    bytes_ = bytes;
    return 0;
  }

 private:
  Allowance& allowance_;
  std::size_t bytes_ = 0;
};

}  // namespace thimble::video
