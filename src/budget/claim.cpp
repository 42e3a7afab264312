#include "budget/claim.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "budget/ledger.h"

namespace thimble::budget {

Claim::Claim(Ledger& ledger, std::string_view name, Hold hold, std::size_t bytes)
    : ledger_(ledger.is_closed() ? nullptr : &ledger), name_(name), hold_(hold), bytes_(bytes) {
  if (ledger_ != nullptr) ledger_->claims_.push_back(this);
}

Claim::Claim(Claim&& other) noexcept
    : ledger_(std::exchange(other.ledger_, nullptr)),
      name_(other.name_),
      hold_(other.hold_),
      bytes_(other.bytes_),
      copies_(other.copies_),
      note_(std::move(other.note_)) {
  if (ledger_ != nullptr) std::ranges::replace(ledger_->claims_, &other, this);
}

Claim::~Claim() {
  if (ledger_ != nullptr) std::erase(ledger_->claims_, this);
}

void Claim::resize(std::size_t bytes, std::string note) {
  bytes_ = bytes;
  note_ = std::move(note);
}

std::size_t Claim::grow(const Growth& growth) {
  THIMBLE_CHECK(ledger_ != nullptr && ledger_->is_closed() && hold_ == Hold::standing);
  const std::size_t offered = ledger_->unclaimed_bytes() / growth.one_part_in / copies_;
  const std::size_t units = std::min(offered / growth.unit_bytes, growth.most_units);
  bytes_ += units * growth.unit_bytes;
  return units;
}

}  // namespace thimble::budget
