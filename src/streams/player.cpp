#include "streams/player.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "media/source_kind.h"
#include "report/text.h"
#include "streams/round.h"
#include "streams/survey.h"
#include "tasks/drawing.h"

namespace thimble::streams {

Player::Player(tasks::PictureTask& task, const SourceList& sources, tasks::BatchBudget& pictures,
               const VideoOptions& options, const Handlers& handlers, Reporter& reporter, const std::atomic<bool>& stop)
    : task_(task),
      sources_(sources),
      pictures_(pictures),
      options_(options),
      handlers_(handlers),
      reporter_(reporter),
      stop_(stop),
      handlers_claim_(task.ledger(), "tracks", budget::Hold::standing),
      drawing_claim_(task.ledger(), "drawing", budget::Hold::in_turn) {
  claim_for_frames();
  budget_.emplace(task.ledger(), survey_sources());
  budget_->name_at_least(sources.least_budget_with_ffmpeg());
}

FeedPurpose Player::purpose() const {
  return {.keeps_on_gpu = task_.session().is_on_device(), .drops_frames = true, .reads_pipes_whole = true};
}

StreamJob Player::survey_sources() {
  StreamJob job{.is_recorded = handlers_.most_drawn > 0};
  const std::size_t room_bytes = survey_room_bytes(task_.ledger());
  if (room_bytes == 0) return job;
  for (std::size_t index = 0; index < sources_.files().size(); ++index) {
    if (sources_.is_video(index)) videos_.push_back(index);
  }
  const auto source_at = [&](std::size_t at) {
    return decoder_settings(
        at < videos_.size() ? sources_.files().path(videos_[at]) : sources_.cameras()[at - videos_.size()], options_,
        stop_, purpose());
  };
  surveyed_ = survey(videos_.size() + sources_.cameras().size(), source_at, room_bytes);
  for (std::size_t at = 0; at < surveyed_.size(); ++at) job.add(surveyed_[at], at >= videos_.size());
  job.uses_tls = std::ranges::any_of(sources_.cameras(), video::uses_tls);
  const engine::Executable& network = task_.session().executable();
  job.streamable_bytes = network.smallest_resident().bytes() - network.smallest().bytes();
  return job;
}

void Player::claim_for_frames() {
  task_.expect_usual_picture();
  const std::size_t state_bytes = handlers_.state_bytes + (options_.gates_on_motion ? MotionGate::kMemoryBytes : 0);
  handlers_claim_.resize(std::max<std::size_t>(sources_.cameras().size(), 1) * state_bytes);
  drawing_claim_.resize(handlers_.most_drawn > 0 ? tasks::frame_drawing_bytes(handlers_.most_drawn) : 0);
}

void Player::claim_for_pictures() {
  budget_->lend_out();
  handlers_claim_.resize(0);
  drawing_claim_.resize(0);
}

// It plans for each size of picture, which takes time, so it is left until a budget may have to be named. That is never
// first for a camera: a picture that does not fit has been refused by then.
void Player::count_pictures_in() {
  if (!task_.ledger().has_budget() || !sources_.has_plain_pictures()) return;
  claim_for_pictures();
  budget_->name_at_least(pictures_.budget_for_all(sources_.files()));
}

void Player::play_picture(FunctionRef<void()> process) {
  claim_for_pictures();
  try {
    process();
    expected_peak_bytes_ = std::max(expected_peak_bytes_, budget_->expected_peak_bytes(0));
  } catch (const BudgetError& error) {
    const budget::Refusal refusal = task_.ledger().draft_refusal();
    count_pictures_in();
    budget_->refuse_again(error, refusal);
  }
}

void Player::play_file(std::size_t index, Source file, const std::string& stem) {
  count_pictures_in();
  const auto video = std::ranges::lower_bound(videos_, index);
  if (video != videos_.end() && *video == index) file.surveyed = surveyed_[video - videos_.begin()];
  run({std::move(file)}, {&stem, 1});
  budget_->tidy();
}

void Player::watch_cameras() {
  std::vector<Source> cameras;
  std::vector<std::string> stems;
  for (const std::string& address : sources_.cameras()) {
    cameras.push_back(source_at(address));
    if (!surveyed_.empty()) cameras.back().surveyed = surveyed_[videos_.size() + stems.size()];
    stems.push_back(format("camera-{}", cameras.size()));
  }
  run(std::move(cameras), stems);
}

void Player::run(std::vector<Source> sources, std::span<const std::string> stems) {
  claim_for_frames();
  budget_->take_back();
  // With no allowance the network does not fit either, and each stream is refused with a budget that does for both.
  if (budget_->allowance()->total_bytes() > 0) task_.session().prepare();

  const bool is_piped = media::is_piped(sources[0].address);
  FrameFeed feed(std::move(sources), options_, *budget_, stop_, purpose());
  std::vector<Lane> lanes;
  lanes.reserve(stems.size());
  for (const std::string& stem : stems)
    lanes.push_back(
        {handlers_.open({feed.name(lanes.size()), stem, feed.is_live(), is_piped, feed.allowance(lanes.size())})});
  while (!feed.is_over()) {
    std::vector<Event> round = feed.next_round(task_.most_ahead());
    take_round(task_, round, [&](const Event& event, const tasks::PictureSource* picture) {
      deliver(event, picture, feed, lanes[event.source]);
    });
  }
  const std::size_t stream_bytes = budget_->allowance()->peak_bytes();
  expected_peak_bytes_ = std::max(expected_peak_bytes_, budget_->expected_peak_bytes(stream_bytes));
}

void Player::handle(const Event& event, const tasks::PictureSource* picture, const FrameFeed& feed, Lane& lane) {
  try {
    if (event.still_seconds > 0) lane.handler->pass_still_time(event.still_seconds);
    event.frame ? lane.handler->add_frame(*event.frame, *picture) : lane.handler->finish();
    lane.has_worked |= event.frame != nullptr;
  } catch (const video::AllowanceError& error) {
    if (!feed.is_live() || !lane.has_worked) return feed.require(event.source, error.outcome);
    if (std::exchange(lane.complaint, error.what()) == error.what()) return;
    reporter_.warn(format("{}: {}; the budget has no room for that, so the camera is watched but not saved for now",
                          feed.name(event.source), error.what()));
  }
}

void Player::deliver(const Event& event, const tasks::PictureSource* picture, FrameFeed& feed, Lane& lane) {
  const std::string& name = feed.name(event.source);
  if (event.is_reconnection) reporter_.note(format("{}: connected", name));
  if (!reporter_.attempt(name, [&] { handle(event, picture, feed, lane); })) feed.end(event.source);
  feed.set_unsettled(event.source, lane.handler->is_unsettled());
  if (event.frame && !feed.is_live() && !event.frame->is_still)
    reporter_.show_frame(event.frame->number, event.frame->stated_length);
  if (!event.warning.empty()) reporter_.warn(event.warning);
  if (event.error) reporter_.attempt(name, [&] { std::rethrow_exception(event.error); });

  const FrameFeed::Tally& tally = feed.tally(event.source);
  if (event.kind == Event::Kind::end && feed.is_live() && tally.frames > 0)
    reporter_.note(
        format("{}: looked at {}, and dropped {}", name, report::count_of(tally.frames, "frame"), tally.dropped));
}

}  // namespace thimble::streams
