#include "streams/stream_budget.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "base/system_limits.h"

namespace thimble::streams {
namespace {

// FFmpeg maps some 150 MiB of libraries. Beyond what loading touches, a demuxer and a decoder touch this much.
constexpr std::size_t kDecoderCodeBytes = 6 * kMiB;
// Of what the smallest plan leaves over, one part in this many may go to a faster plan.
constexpr std::size_t kSpeedOnePartIn = 8;
// Two starts differ by less, as the libraries land at other addresses.
constexpr std::size_t kVariationBytes = 1536 * kKiB;

// Returns the bytes that are mapped but that no run is expected to touch.
std::size_t load_ffmpeg() {
  const std::size_t before = untouched_file_bytes() + kDecoderCodeBytes;
  try {
    video::load_plugin();
  } catch (const Error&) {
    return 0;  // Each video will say so, and the pictures are still read.
  }
  return std::max<std::size_t>(untouched_file_bytes(), before) - before;
}

}  // namespace

// In a library the streams have a ledger to themselves, which has no network to speed up and counts no code.
StreamBudget::StreamBudget(budget::Ledger& ledger)
    : shares_process_(ledger.scope() == budget::Scope::process), claim_(ledger, "streams", budget::Hold::standing) {
  if (shares_process_) {
    keep_heap_small();
    // From now on frames are resident, and must not be measured as code when the input size changes.
    ledger.measure_for_good(load_ffmpeg());
  }
  if (ledger.limit().kind == budget::Limit::Kind::none) {
    allowance_ = std::make_shared<video::Allowance>();
    return;
  }
  others_ = ledger.draft_refusal();
  others_.subject = "the stream";
  for (const budget::Refusal::Part& part : others_.parts) others_bytes_ += part.bytes;
  const std::size_t spare = ledger.spare_bytes();
  allowance_ = std::make_shared<video::Allowance>(spare - (shares_process_ ? spare / kSpeedOnePartIn : 0));
}

void StreamBudget::require(const video::Outcome& outcome, bool adds_encoder) const {
  if (outcome.status != video::Status::over_budget) return video::require(outcome);
  const std::size_t streams = outcome.needed_bytes + (adds_encoder ? video::encoding_bytes(outcome.size) : 0);
  const std::size_t margin = shares_process_ ? streams / (kSpeedOnePartIn - 1) + kVariationBytes : 0;
  budget::Refusal refusal = others_;
  refusal.needed_bytes = round_up(others_bytes_ + streams + margin, kMiB);
  refusal.add_part("streams", streams);
  refusal.notes.push_back(outcome.cause);
  budget::refuse(refusal);
}

}  // namespace thimble::streams
