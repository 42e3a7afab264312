#include "streams/own_feed.h"

#include <utility>

#include "media/source_kind.h"
#include "streams/survey.h"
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
      is_piped_(sources.size() == 1 && media::is_piped(sources[0].address)),
      purpose_{.reads_pipes_whole = is_piped_},
      gates_(ledger_, "motion", budget::Hold::standing,
             options.gates_on_motion ? sources.size() * MotionGate::kMemoryBytes : 0),
      budget_(ledger_, survey_into(sources, options)),
      feed_(std::in_place, std::move(sources), options, budget_, stop_, purpose_),
      is_live_(feed_->is_live()) {
  while (!is_live_ && !first_) first_ = feed_->next();
  if (first_ && first_->error) std::rethrow_exception(first_->error);
  if (!first_ || !first_->frame) return;
  stated_rate_ = first_->frame->stated_rate;
  stated_length_ = first_->frame->stated_length;
}

StreamJob OwnFeed::survey_into(std::vector<Source>& sources, const VideoOptions& options) {
  std::vector<video::DecoderSettings> settings;
  settings.reserve(sources.size());
  for (const Source& source : sources) settings.push_back(decoder_settings(source.address, options, stop_, purpose_));
  const std::size_t room_bytes = survey_room_bytes(ledger_);
  if (room_bytes == 0) return {};
  const std::vector<video::Outcome> outcomes =
      survey(settings.size(), [&](std::size_t index) { return settings[index]; }, room_bytes);
  StreamJob job;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    sources[index].surveyed = outcomes[index];
    job.add(outcomes[index], settings[index].is_live);
  }
  return job;
}

std::optional<Event> OwnFeed::next() {
  std::optional<Event> first = std::exchange(first_, std::nullopt);
  if (first && !(stop_ && first->frame)) return first;
  return feed_ ? feed_->next() : std::nullopt;
}

std::vector<Event> OwnFeed::next_round(std::size_t most) {
  if (is_live_ && feed_) return feed_->next_round(most);
  std::vector<Event> round;
  if (std::optional<Event> event = next()) round.push_back(std::move(*event));
  return round;
}

void OwnFeed::set_unsettled(std::size_t source, bool is_unsettled) {
  if (feed_) feed_->set_unsettled(source, is_unsettled);
}

void OwnFeed::close() {
  first_.reset();
  feed_.reset();
}

}  // namespace thimble::streams
