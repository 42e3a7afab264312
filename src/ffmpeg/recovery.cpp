#include "ffmpeg/recovery.h"

#include "base/error.h"

namespace thimble::ffmpeg {
namespace {

// The wait for a key frame has to end, because some cameras refresh the picture bit by bit and never send one.
constexpr int kMostSkippedPackets = 300;
constexpr std::chrono::seconds kLongestSkipping{12};
// After so many damaged key frames in a row, the link is unlikely to deliver a sound one, and frames pass as they are.
constexpr int kMostDamagedKeyFrames = 3;
// A sound stream can give this many packets before a frame: 16 frames of two fields, held back for reordering.
constexpr int kMostDelayedPackets = 32;

}  // namespace

bool Recovery::skips(bool is_key) {
  if (skipped_packets_++ == 0) first_skipped_ = Clock::now();
  is_skipping_ = !is_key && skipped_packets_ < kMostSkippedPackets && Clock::now() - first_skipped_ < kLongestSkipping;
  return is_skipping_;
}

void Recovery::note_packet_sent() {
  if (fruitless_packets_++ == 0) first_fruitless_ = Clock::now();
  if (fruitless_packets_ > kMostDelayedPackets) require_patience();
}

void Recovery::note_failure(bool has_parameters) {
  if (fruitless_packets_ > 0) require_patience();
  if (has_parameters) begin_skipping();
}

void Recovery::note_frame(bool is_key, bool is_damaged) {
  fruitless_packets_ = 0;
  if (is_key) damaged_key_frames_ = is_damaged ? damaged_key_frames_ + 1 : 0;
  if (is_damaged) begin_skipping();
}

void Recovery::begin_skipping() {
  if (damaged_key_frames_ >= kMostDamagedKeyFrames) return;
  is_skipping_ = true;
  skipped_packets_ = 0;
}

void Recovery::require_patience() const {
  if (Clock::now() - first_fruitless_ >= timeout_)
    fail("video came for {} s, but none of it could be decoded", timeout_.count());
}

}  // namespace thimble::ffmpeg
