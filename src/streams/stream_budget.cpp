#include "streams/stream_budget.h"

#include <sys/prctl.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "base/own_modules.h"
#include "base/system_limits.h"
#include "streams/survey.h"
#include "video/fallback.h"

namespace thimble::streams {
namespace {

// A distribution's FFmpeg maps some 150 MiB of libraries, of which one source runs no more than this.
constexpr std::size_t kDecodingCodeBytes = 11 * kMiB;
constexpr std::size_t kEncodingCodeBytes = 2 * kMiB;
constexpr std::size_t kTlsCodeBytes = 2 * kMiB;
// What the common codecs run, or half of an FFmpeg that has little else.
constexpr std::size_t kUsualCodeBytes = 7 * kMiB;
// Of what the streams and the smallest plan leave over, one part in this many may go to a faster plan.
constexpr std::size_t kSpeedOnePartIn = 4;
// So much of that is first kept for each camera that the survey did not hear, whose need is not known.
constexpr std::size_t kSilentCameraBytes = 32 * kMiB;
// Loading touches less than one part in this many of that code. How much less depends on what the page cache holds, so
// this run's peak says little about the next one's.
constexpr std::size_t kLoadedOnePartIn = 6;
constexpr std::size_t kVariationBytes = 256 * kKiB;
// Where code is not charged in full, the pages that happen to be resident count too. They spread over half a mebibyte.
constexpr std::size_t kSystemVariationBytes = 768 * kKiB;
constexpr std::size_t kBudgetStepBytes = 256 * kKiB;
// A survey's room is never less than the first. Where loading has passed the budget, only the name of a better one is
// left to give, and it has the second.
constexpr std::size_t kLeastSurveyBytes = 4 * kMiB;
constexpr std::size_t kMostSurveyBytes = 64 * kMiB;

// What is mapped and not resident without FFmpeg, as of the first call.
std::size_t own_untouched_bytes() {
  static const std::size_t bytes = mapped_set().untouched_file_bytes;
  return bytes;
}

bool try_to_load_ffmpeg() {
  own_untouched_bytes();
  try {
    // The first decoder sets the hooks, which is part of loading.
    delete video::load_plugin().new_decoder({});
    return true;
  } catch (const Error&) {
    return false;  // Each video will say so, and the pictures are still read.
  }
}

void keep_process_small() {
  keep_heap_small();
  video::charge_for_system_plugin();
  // x264 asks for huge pages, and some systems give them unasked. They would make more resident than was allocated.
  prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
}

struct FfmpegCode {
  std::size_t lean_bytes = 0;
  std::size_t system_bytes = 0;

  std::size_t bytes() const { return lean_bytes + system_bytes; }
  // The lean one is small enough to be charged in full.
  std::size_t charged_bytes(std::size_t most_of_system) const {
    return lean_bytes + std::min(system_bytes, most_of_system);
  }
};

// Loading FFmpeg touches far more than running it does: symbol tables, relocations and every library's constructors.
// Its code and constants are those of the plug-ins and of what came after them.
FfmpegCode release_ffmpeg_code() {
  const std::vector<OwnModule> modules = own_modules();
  FfmpegCode code;
  bool is_ffmpeg = false;
  for (const OwnModule& module : modules) {
    is_ffmpeg |= module.path.find("/thimble-ffmpeg") != std::string::npos;
    if (is_ffmpeg) (module.path.ends_with("-lean.so") ? code.lean_bytes : code.system_bytes) += module.release_code();
  }
  return code;
}

}  // namespace

std::size_t surveyed_bytes(const video::Outcome& surveyed, bool is_recorded) {
  return surveyed.need.is_known ? surveyed.need.ample_bytes + (is_recorded ? surveyed.need.encoding_bytes : 0) : 0;
}

void StreamJob::add(const video::Outcome& surveyed, bool is_live) {
  const std::size_t bytes = surveyed_bytes(surveyed, is_recorded);
  if (!is_live) {
    largest_file_bytes = std::max(largest_file_bytes, bytes);
    return;
  }
  camera_bytes += bytes;
  if (bytes == 0 && surveyed.status != video::Status::denied) ++silent_cameras;
}

std::size_t survey_room_bytes(budget::Ledger& ledger) {
  const budget::Limit limit = ledger.limit();
  if (limit.kind == budget::Limit::Kind::none || !try_to_load_ffmpeg()) return 0;
  std::size_t used = 0;
  bool is_hopeless = false;
  if (ledger.scope() == budget::Scope::process) {
    keep_process_small();
    const std::size_t code = release_ffmpeg_code().charged_bytes(kDecodingCodeBytes);
    const ResidentSet resident = resident_set();
    used = resident.current_bytes + code + kMiB;
    is_hopeless = resident.peak_bytes > limit.bytes;
  }
  if (is_hopeless && limit.kind == budget::Limit::Kind::budget) return kMostSurveyBytes;
  return std::clamp(limit.bytes - std::min(limit.bytes, used), kLeastSurveyBytes, kMostSurveyBytes);
}

// In a library the streams have a ledger to themselves, which has no network to speed up and counts no code.
StreamBudget::StreamBudget(budget::Ledger& ledger, const StreamJob& job)
    : ledger_(ledger),
      shares_process_(ledger.scope() == budget::Scope::process),
      job_(job),
      claim_(ledger, "streams", budget::Hold::standing),
      variation_bytes_(kVariationBytes) {
  if (shares_process_) {
    keep_process_small();
    try_to_load_ffmpeg();
    const FfmpegCode code = release_ffmpeg_code();
    const std::size_t more = (job.is_recorded ? kEncodingCodeBytes : 0) + (job.uses_tls ? kTlsCodeBytes : 0);
    const std::size_t charged = own_untouched_bytes() + code.charged_bytes(kDecodingCodeBytes + more);
    const std::size_t untouched = mapped_set().untouched_file_bytes;
    if (code.system_bytes > kDecodingCodeBytes) {
      ledger.leave_uncharged(untouched - std::min(untouched, charged));
      variation_bytes_ = kSystemVariationBytes;
    }
    // From now on frames are resident, and must not be measured as code when the input size changes.
    ledger.measure_for_good();
    const ResidentSet resident = resident_set();
    loading_peak_bytes_ = resident.peak_bytes;
    name_at_least(std::max(resident.peak_bytes, resident.current_bytes + code.bytes() / kLoadedOnePartIn));
    // The next run starts with the lean one too, and its survey must have room to load the other.
    if (code.lean_bytes > 0 && code.system_bytes > 0)
      name_at_least(resident.current_bytes + code.lean_bytes + kMiB + kRoomToLoadSystemBytes);
    usual_code_bytes_ = resident.current_bytes + std::min(code.bytes() / 2, kUsualCodeBytes);
  }
  const budget::Limit& limit = ledger.limit();
  if (limit.kind == budget::Limit::Kind::none) {
    allowance_ = std::make_shared<video::Allowance>();
    return;
  }
  others_ = ledger.draft_refusal();
  others_.subject = "the stream";
  for (const budget::Refusal::Part& part : others_.parts) others_bytes_ += part.bytes;
  const bool is_passed = limit.kind == budget::Limit::Kind::budget && loading_peak_bytes_ > limit.bytes;
  const std::size_t needed = std::min(job.stream_bytes(), ledger.spare_bytes());
  const std::size_t surplus = std::max(needed, ledger.spare_bytes_without_streaming()) - needed;
  const std::size_t for_silent = std::min(surplus, job.silent_cameras * kSilentCameraBytes);
  const std::size_t for_speed = shares_process_ ? (surplus - for_silent) / kSpeedOnePartIn : 0;
  allowance_ = std::make_shared<video::Allowance>(is_passed ? 0 : needed + surplus - for_speed);
}

void StreamBudget::tidy() const {
  if (!shares_process_ || !allowance_->is_bounded()) return;
  release_ffmpeg_code();
  release_free_heap();
}

std::size_t StreamBudget::expected_peak_bytes(std::size_t stream_bytes) const {
  const std::size_t all =
      ledger_.expected_peak_bytes() - ledger_.expected_code_bytes() + usual_code_bytes_ + stream_bytes;
  return std::max(loading_peak_bytes_, all - std::min(all, claim_.bytes()));
}

std::size_t StreamBudget::budget_for(std::size_t stream_bytes) const {
  // The next run's survey will not see a later change either, and the network will have its part of the difference.
  const std::size_t unforeseen = stream_bytes - std::min(stream_bytes, job_.stream_bytes());
  const std::size_t for_speed = unforeseen > 0 ? unforeseen / (kSpeedOnePartIn - 1) + job_.streamable_bytes : 0;
  const std::size_t margin = shares_process_ ? for_speed + variation_bytes_ : 0;
  const std::size_t running = others_bytes_ + std::max(stream_bytes, job_.stream_bytes()) + margin;
  return round_up(std::max(running, least_budget_bytes_), kBudgetStepBytes);
}

void StreamBudget::refuse(const std::string& cause, std::size_t stream_bytes, bool is_enough) const {
  budget::Refusal refusal = others_;
  refusal.is_enough = is_enough;
  refusal.needed_bytes = budget_for(stream_bytes);
  refusal.add_part("streams", std::max(stream_bytes, job_.stream_bytes()));
  refusal.notes.push_back(cause);
  budget::refuse(refusal);
}

void StreamBudget::refuse_again(const BudgetError& error, budget::Refusal refusal) const {
  const std::size_t needed_bytes = std::max(budget_for(0), error.needed_bytes());
  if (!allowance_->is_bounded()) throw error;
  refusal.needed_bytes = needed_bytes;
  if (needed_bytes > error.needed_bytes() + kBudgetStepBytes + variation_bytes_)
    refusal.notes.push_back(
        format("this source alone needs {}, and the whole job needs more", format_byte_size(error.needed_bytes())));
  budget::refuse(refusal);
}

}  // namespace thimble::streams
