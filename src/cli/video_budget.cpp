#include "cli/video_budget.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "base/system_limits.h"

namespace thimble::cli {
namespace {

// FFmpeg maps some 150 MiB of libraries. Beyond what loading touches, a demuxer and a decoder touch this much.
constexpr std::size_t kDecoderCodeBytes = 6 * kMiB;
// Of what the smallest plan leaves over, one part in this many may go to a faster plan.
constexpr std::size_t kParts = 8;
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

VideoBudget::VideoBudget(pipeline::PictureRunner& runner, std::size_t other_bytes)
    : runner_(runner), other_bytes_(other_bytes), kept_free_bytes_(runner.kept_free()) {
  keep_heap_small();
  pipeline::Session& session = runner.session();
  const std::size_t buffer_bytes = runner.compile(nullptr);
  session.pin_overhead(load_ffmpeg(), buffer_bytes);
  least_bytes_ = session.overhead().bytes() + session.planner().smallest().bytes() + other_bytes;
  const std::size_t limit = session.limit().bytes;
  const std::size_t spare = limit - std::min(limit, least_bytes_);
  allowance_.emplace(limit == SIZE_MAX ? SIZE_MAX : spare - spare / kParts);
}

void VideoBudget::turn_to_video() {
  runner_.keep_free(kept_free_bytes_);
  runner_.set_aside(other_bytes_ + (allowance_->is_bounded() ? allowance_->total_bytes() : 0));
  // With no allowance, each stream is refused as it opens, and only then is it known what budget would do.
  if (allowance_->total_bytes() > 0) runner_.prepare();
}

void VideoBudget::require(const video::Outcome& outcome, bool records) const {
  if (outcome.status != video::Status::over_budget) return video::require(outcome);
  const std::size_t streams = outcome.needed_bytes + (records ? video::encoding_bytes(outcome.size) : 0);
  const std::size_t needed = round_up(least_bytes_ + streams + streams / (kParts - 1) + kVariationBytes, kMiB);
  const pipeline::Limit& limit = runner_.session().limit();
  std::string message =
      format("the stream does not fit {}: it needs {}, and {} is {}\n  {}, and FFmpeg and the model {}",
             limit.is_budget ? "the memory budget" : "the cgroup's memory limit", format_byte_size(needed),
             format_byte_size(limit.bytes), limit.is_budget ? "allowed" : "left", outcome.cause,
             format_byte_size(least_bytes_));
  if (limit.is_budget) message += format("\n  the smallest budget that works is {}M", needed / kMiB);
  throw BudgetError(message, needed);
}

}  // namespace thimble::cli
