// The part of a budget that decoders and encoders share, from any thread. Allowances form a tree:
//
//   the streams' claim in the ledger  >  a source, across its reconnections  >  its decoder, and its encoder
//
// A part holds from its whole the larger of what it has reserved and what it has taken. What is reserved is therefore
// safe from every other source, and beyond that all compete for what is left.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace thimble::video {

class Allowance {
 public:
  explicit Allowance(std::size_t total_bytes = SIZE_MAX) : total_bytes_(total_bytes) {}
  explicit Allowance(std::shared_ptr<Allowance> whole) : whole_(std::move(whole)), total_bytes_(whole_->total_bytes_) {}
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() {
    if (whole_) whole_->change(-held(), -used_bytes_);
  }

  // Of the root.
  std::size_t total_bytes() const { return total_bytes_; }
  bool is_bounded() const { return total_bytes_ != SIZE_MAX; }

  // These two change nothing if they fail. A reservation replaces the last.
  [[nodiscard]] bool reserve(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    return settle(bytes, taken_bytes_, used_bytes_);
  }
  [[nodiscard]] bool take(std::size_t bytes) { return change(bytes, bytes); }
  void give_back(std::size_t bytes) { change(-bytes, -bytes); }
  void end_reservation() { static_cast<void>(reserve(0)); }

  // What it and its parts have taken or reserved.
  std::size_t held_bytes() const {
    const std::lock_guard lock(mutex_);
    return held();
  }
  // The most that they ever had allocated at once, whatever they reserved.
  std::size_t peak_bytes() const {
    const std::lock_guard lock(mutex_);
    return peak_bytes_;
  }

 private:
  std::size_t held() const { return std::max(reserved_bytes_, taken_bytes_); }

  // Differences wrap around, so a decrease is a large number.
  bool change(std::size_t more_taken, std::size_t more_used) {
    const std::lock_guard lock(mutex_);
    return settle(reserved_bytes_, taken_bytes_ + more_taken, used_bytes_ + more_used);
  }

  bool settle(std::size_t reserved, std::size_t taken, std::size_t used) {
    const std::size_t wanted = std::max(reserved, taken);
    if (whole_ ? !whole_->change(wanted - held(), used - used_bytes_) : wanted > total_bytes_) return false;
    reserved_bytes_ = reserved;
    taken_bytes_ = taken;
    used_bytes_ = used;
    peak_bytes_ = std::max(peak_bytes_, used);
    return true;
  }

  const std::shared_ptr<Allowance> whole_;
  const std::size_t total_bytes_;
  mutable std::mutex mutex_;  // A part's is taken before its whole's.
  std::size_t reserved_bytes_ = 0;
  std::size_t taken_bytes_ = 0;  // With what its parts have reserved,
  std::size_t used_bytes_ = 0;   // and without.
  std::size_t peak_bytes_ = 0;
};

}  // namespace thimble::video
