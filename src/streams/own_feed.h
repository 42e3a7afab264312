// A feed with a budget of its own, whose caller takes the frames and may keep them. It is what thimble::Video is made
// of, in C++ and in Python.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "streams/frame_feed.h"

namespace thimble::streams {

// A frame that may outlive its feed.
struct KeptFrame {
  // Seconds since a file's first frame; for a camera, since 1970.
  double time() const { return decoded->unix_seconds > 0 ? decoded->unix_seconds : decoded->seconds; }
  // Upright, in packed rows.
  std::vector<std::uint8_t> rgb() const;

  video::FramePtr decoded;
  double still_seconds = 0;  // As in Event.
};

class OwnFeed {
 public:
  // `budget_bytes` is for the decoders and the frames that are kept, and is 0 for none. A cgroup's limit holds too.
  // A file's first frame is decoded here, so that a bad file throws here. Under a limit, cameras are asked for
  // their headers here.
  OwnFeed(std::vector<Source> sources, const VideoOptions& options, std::size_t budget_bytes);

  bool is_live() const { return is_live_; }
  // As in video::Frame, for a file. Both are 0 for cameras.
  double stated_rate() const { return stated_rate_; }
  std::int64_t stated_length() const { return stated_length_; }
  bool is_over() const { return !first_ && (!feed_ || feed_->is_over()); }
  // As FrameFeed's.
  std::optional<Event> next();
  std::vector<Event> next_round(std::size_t most);
  static KeptFrame keep(Event& event) { return {std::move(event.frame), event.still_seconds}; }
  // As FrameFeed's.
  void set_unsettled(std::size_t source, bool is_unsettled);
  // Whether it is a camera or a pipe, so that someone may be waiting for its results.
  bool is_urgent() const { return is_live_ || is_piped_; }

  // From any thread. Each source's next event is its end.
  void stop() { stop_ = true; }
  // Frees the decoders at once. No more events come.
  void close();

 private:
  StreamJob survey_into(std::vector<Source>& sources, const VideoOptions& options);

  std::atomic<bool> stop_ = false;
  budget::Ledger ledger_;
  const bool is_piped_;
  const FeedPurpose purpose_;
  const budget::Claim gates_;
  const StreamBudget budget_;
  std::optional<FrameFeed> feed_;
  const bool is_live_;
  std::optional<Event> first_;
  double stated_rate_ = 0;
  std::int64_t stated_length_ = 0;
};

}  // namespace thimble::streams
