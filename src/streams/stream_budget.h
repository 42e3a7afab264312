// The streams' part of a ledger. Decoders run alongside the network, and a camera may ask for more at any time and from
// its own thread. So the line between them and the network is drawn once, before any stream is opened: the streams get
// one claim, and divide it among themselves through an Allowance.
#pragma once

#include <cstddef>
#include <memory>

#include "budget/ledger.h"
#include "video/plugin.h"

namespace thimble::streams {

class StreamBudget {
 public:
  // Loads FFmpeg, if it is there, and takes most of what the ledger has spare. All that must be left to others while
  // streams run has to be claimed by now.
  explicit StreamBudget(budget::Ledger& ledger);

  // Decoded frames give their memory back to it, so whoever keeps one beyond this object keeps the allowance too.
  const std::shared_ptr<video::Allowance>& allowance() const { return allowance_; }

  // While no stream is open, the network may have the streams' part.
  void lend_out() { claim_.resize(0); }
  void take_back() { claim_.resize(allowance_->is_bounded() ? allowance_->total_bytes() : 0); }

  // Like video::require(), but a refusal names the budget that would do. `adds_encoder` counts one in that is yet to
  // be made.
  void require(const video::Outcome& outcome, bool adds_encoder) const;

 private:
  const bool shares_process_;
  budget::Claim claim_;
  budget::Refusal others_;  // All but the streams, with the smallest plans.
  std::size_t others_bytes_ = 0;
  std::shared_ptr<video::Allowance> allowance_;
};

}  // namespace thimble::streams
