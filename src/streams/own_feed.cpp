#include "streams/own_feed.h"

#include <utility>

#include "video/frame_rows.h"

namespace thimble::streams {

std::vector<std::uint8_t> KeptFrame::rgb() const {
  video::FrameRows rows(*decoded);
  const std::size_t row_bytes = std::size_t{3} * rows.width();
  std::vector<std::uint8_t> samples;
  samples.reserve(row_bytes * rows.height());
  for (int y = 0; y < rows.height(); ++y) {
    const std::uint8_t* row = rows.row(y);
    samples.insert(samples.end(), row, row + row_bytes);
  }
  return samples;
}

OwnFeed::OwnFeed(std::vector<Source> sources, const VideoOptions& options, std::size_t budget_bytes)
    : ledger_(budget_bytes, budget::Scope::objects),
      budget_(ledger_),
      feed_(std::in_place, std::move(sources), options, budget_, stop_),
      is_live_(feed_->is_live()) {
  while (!is_live_ && !first_) first_ = feed_->next();
  if (first_ && first_->error) std::rethrow_exception(first_->error);
}

std::optional<Event> OwnFeed::next() {
  std::optional<Event> first = std::exchange(first_, std::nullopt);
  if (first && !(stop_ && first->frame)) return first;
  return feed_ ? feed_->next() : std::nullopt;
}

void OwnFeed::close() {
  first_.reset();
  feed_.reset();
}

}  // namespace thimble::streams
