// A camera's large stream, which is connected only while there is something to read. Decoding it all day would cost
// more than all the rest of the service.
#pragma once

#include <atomic>
#include <optional>

#include "streams/frame_feed.h"
#include "watch/event.h"
#include "watch/log.h"

namespace thimble::watch {

class LargeStream {
 public:
  // It borrows `budget` and `stop`.
  LargeStream(streams::Source source, streams::FeedPurpose purpose, const streams::StreamBudget& budget,
              const std::atomic<bool>& stop, const Log& log)
      : source_(std::move(source)), purpose_(purpose), budget_(budget), stop_(stop), log_(log) {}

  // Its newest frame, if one has come since the last call. It connects if need be, and never waits.
  video::FramePtr take();
  // Whether frames are coming, so that the small stream need not stand in.
  bool is_flowing() const;
  // Call it for each frame that is not wanted.
  void rest();

 private:
  const streams::Source source_;
  const streams::FeedPurpose purpose_;
  const streams::StreamBudget& budget_;
  const std::atomic<bool>& stop_;
  const Log log_;
  std::optional<streams::FrameFeed> feed_;
  Clock::time_point wanted_;
  Clock::time_point last_frame_;
  std::string complaint_;
};

}  // namespace thimble::watch
