// The streams' part of a ledger. Decoders run alongside the network, and a camera may ask for more at any time and from
// its own thread. So the line between them and the network is drawn once, before any stream is decoded: the streams get
// one claim, and divide it among themselves through an Allowance.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>

#include "budget/ledger.h"
#include "video/plugin.h"

namespace thimble::streams {

// The most that a survey may take before the line is drawn, or 0 if nothing limits `ledger` and so none is needed.
// It loads FFmpeg, if that is there.
std::size_t survey_room_bytes(budget::Ledger& ledger);

// What a source needs by its survey, or 0.
std::size_t surveyed_bytes(const video::Outcome& surveyed, bool is_recorded);

struct StreamJob {
  void add(const video::Outcome& surveyed, bool is_live);
  // What the survey says that the streams need at once: files come one at a time, and cameras all together.
  std::size_t stream_bytes() const { return std::max(largest_file_bytes, camera_bytes); }

  bool is_recorded = false;  // Each source has an encoder too.
  bool uses_tls = false;
  // What the network saves if it streams its weights, which it is made to do only for stream_bytes().
  std::size_t streamable_bytes = 0;
  std::size_t largest_file_bytes = 0;
  std::size_t camera_bytes = 0;
  std::size_t silent_cameras = 0;  // They may yet answer, and nothing is known of their needs.
};

class StreamBudget {
 public:
  // Loads FFmpeg, if it is there, and takes most of what the ledger has spare. All that must be left to others while
  // streams run has to be claimed by now.
  StreamBudget(budget::Ledger& ledger, const StreamJob& job);

  const std::shared_ptr<video::Allowance>& allowance() const { return allowance_; }
  bool is_recorded() const { return job_.is_recorded; }

  // While no stream is open, the network may have the streams' part.
  void lend_out() { claim_.resize(0); }
  void take_back() { claim_.resize(allowance_->is_bounded() ? allowance_->total_bytes() : 0); }
  // After a source, so that the code and heap that it used do not add to the next one's.
  void tidy() const;

  // The ledger's figure, with what the streams were counted to take in place of their claim.
  std::size_t expected_peak_bytes(std::size_t stream_bytes) const;

  // Throws BudgetError, with the budget at which the whole job works, if its streams take `stream_bytes` at once.
  // `is_enough` is false if that is only what they had come to.
  [[noreturn]] void refuse(const std::string& cause, std::size_t stream_bytes, bool is_enough) const;
  // The same for what the ledger itself has refused, which `refusal` is the draft of.
  [[noreturn]] void refuse_again(const BudgetError& error, budget::Refusal refusal) const;
  // Something else in the job needs this budget, so no smaller one is named for the next start.
  void name_at_least(std::size_t budget_bytes) {
    least_budget_bytes_ = std::max(least_budget_bytes_, budget_bytes + variation_bytes_);
  }

 private:
  std::size_t budget_for(std::size_t stream_bytes) const;

  budget::Ledger& ledger_;
  const bool shares_process_;
  const StreamJob job_;
  budget::Claim claim_;
  budget::Refusal others_;  // All but the streams, with the smallest plans.
  std::size_t others_bytes_ = 0;
  std::size_t variation_bytes_;  // Two starts differ by less in what they hold once FFmpeg is loaded.
  std::size_t loading_peak_bytes_ = 0;
  std::size_t usual_code_bytes_ = 0;
  std::size_t least_budget_bytes_ = 0;
  std::shared_ptr<video::Allowance> allowance_;
};

}  // namespace thimble::streams
