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
  // As FrameFeed::next().
  std::optional<Event> next();
  KeptFrame keep(video::FramePtr frame) const { return {std::move(frame)}; }

  // From any thread. Each source's next event is its end.
  void stop() { stop_ = true; }
  // Frees the decoders at once. No more events come.
  void close();

 private:
  // Returns what they need together.
  std::size_t survey_into(std::vector<Source>& sources, const VideoOptions& options);

  std::atomic<bool> stop_ = false;
  budget::Ledger ledger_;
  const StreamBudget budget_;
  std::optional<FrameFeed> feed_;
  const bool is_live_;
  std::optional<Event> first_;
  double stated_rate_ = 0;
  std::int64_t stated_length_ = 0;
};

}  // namespace thimble::streams
