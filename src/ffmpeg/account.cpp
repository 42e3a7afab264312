#include "ffmpeg/account.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/pages.h"

namespace thimble::ffmpeg {
namespace {

// From this size on malloc maps a block by itself, as keep_heap_small() has told it to.
constexpr std::size_t kLargeBytes = 64 * kKiB;
// malloc's header and rounding.
constexpr std::size_t kOverheadBytes = 24;
// Between small blocks lie gaps of up to one part in this many.
constexpr std::size_t kGapsOnePartIn = 8;
// The charge for small blocks rises in such steps, so that most of them need not ask the allowance.
constexpr std::size_t kHeapStepBytes = 16 * kKiB;

thread_local Account* account_in_use = nullptr;

bool is_large(std::size_t cost) { return cost >= kLargeBytes + page_bytes(); }

}  // namespace

Account::Owner Account::open(std::shared_ptr<video::Allowance> whole) { return Owner(new Account(std::move(whole))); }

void Account::Close::operator()(Account* account) const {
  std::unique_lock lock(account->mutex_);
  account->allowance_.reset();
  if (account->blocks_ > 0) return;
  lock.unlock();
  delete account;
}

Account::InUse::InUse(Account& account) : outer_(std::exchange(account_in_use, &account)) {}
Account::InUse::~InUse() { account_in_use = outer_; }
Account* Account::in_use() { return account_in_use; }

std::size_t Account::cost_of(std::size_t bytes, std::size_t alignment) {
  // What is skipped for an alignment of many pages is never touched, but for the page of the header.
  const std::size_t padded = bytes + kOverheadBytes + std::min(alignment, page_bytes());
  return bytes < kLargeBytes ? std::min(padded, kLargeBytes) : round_to_pages(padded) + page_bytes();
}

bool Account::change(std::size_t old_cost, std::size_t new_cost) {
  std::unique_lock lock(mutex_);
  if (allowance_ && !recharge(old_cost, new_cost)) {
    if (refused_bytes_ == 0) refused_bytes_ = new_cost;
    return false;
  }
  if (old_cost == 0) ++blocks_;
  if (new_cost == 0 && --blocks_ == 0 && !allowance_) {
    lock.unlock();
    delete this;
  }
  return true;
}

bool Account::recharge(std::size_t old_cost, std::size_t new_cost) {
  std::size_t large = large_bytes_;
  std::size_t small = small_bytes_;
  (is_large(old_cost) ? large : small) -= old_cost;
  (is_large(new_cost) ? large : small) += new_cost;
  const std::size_t heap = std::max(heap_bytes_, round_up(small + small / kGapsOnePartIn, kHeapStepBytes));
  const std::size_t before = large_bytes_ + heap_bytes_;
  if (large + heap > before && !allowance_->take(large + heap - before)) return false;
  if (large + heap < before) allowance_->give_back(before - large - heap);
  large_bytes_ = large;
  small_bytes_ = small;
  heap_bytes_ = heap;
  return true;
}

}  // namespace thimble::ffmpeg
