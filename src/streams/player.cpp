#include "streams/player.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "report/text.h"
#include "tasks/drawing.h"

namespace thimble::streams {

Player::Player(tasks::PictureTask& task, const VideoOptions& options, const Handlers& handlers, std::size_t cameras,
               Reporter& reporter, const std::atomic<bool>& stop)
    : task_(task),
      options_(options),
      handlers_(handlers),
      most_handlers_(std::max<std::size_t>(cameras, 1)),
      reporter_(reporter),
      stop_(stop),
      handlers_claim_(task.ledger(), "tracks", budget::Hold::standing),
      drawing_claim_(task.ledger(), "drawing", budget::Hold::in_turn) {
  claim_for_frames();
  budget_.emplace(task.ledger());
}

void Player::claim_for_frames() {
  task_.expect_usual_picture();
  handlers_claim_.resize(most_handlers_ * handlers_.state_bytes);
  drawing_claim_.resize(handlers_.most_drawn > 0 ? tasks::frame_drawing_bytes(handlers_.most_drawn) : 0);
}

void Player::turn_to_pictures() {
  budget_->lend_out();
  handlers_claim_.resize(0);
  drawing_claim_.resize(0);
}

void Player::play_file(const Source& file, const std::string& stem) { run({file}, {&stem, 1}); }

void Player::watch_cameras(std::span<const std::string> addresses) {
  std::vector<Source> cameras;
  std::vector<std::string> stems;
  for (const std::string& address : addresses) {
    cameras.push_back(source_at(address));
    stems.push_back(format("camera-{}", cameras.size()));
  }
  run(std::move(cameras), stems);
}

void Player::run(std::vector<Source> sources, std::span<const std::string> stems) {
  claim_for_frames();
  budget_->take_back();
  // With no allowance, each stream is refused as it opens, and only then is it known what budget would do.
  if (budget_->allowance()->total_bytes() > 0) task_.session().prepare();

  FrameFeed feed(std::move(sources), options_, *budget_, stop_,
                 {.keeps_on_gpu = task_.session().context().has_device(), .is_recorded = handlers_.most_drawn > 0});
  std::vector<std::unique_ptr<FrameHandler>> handlers;
  handlers.reserve(stems.size());
  for (const std::string& stem : stems)
    handlers.push_back(handlers_.open({feed.name(handlers.size()), stem, feed.is_live(), *budget_->allowance()}));
  while (!feed.is_over()) {
    if (const std::optional<Event> event = feed.next()) deliver(*event, feed, *handlers[event->source]);
  }
}

void Player::deliver(const Event& event, FrameFeed& feed, FrameHandler& handler) {
  const std::string& name = feed.name(event.source);
  if (event.is_reconnection) reporter_.note(format("{}: connected", name));
  const auto handle = [&] {
    try {
      event.frame ? handler.add_frame(*event.frame) : handler.finish();
    } catch (const video::AllowanceError& error) {
      // An encoder knows only of the allowance, and not what budget would make that large enough.
      budget_->require(error.outcome, false);
    }
  };
  if (!reporter_.attempt(name, handle)) feed.end(event.source);
  if (!event.warning.empty()) reporter_.warn(event.warning);
  if (event.error) reporter_.attempt(name, [&] { std::rethrow_exception(event.error); });

  const FrameFeed::Tally& tally = feed.tally(event.source);
  if (event.kind == Event::Kind::end && feed.is_live() && tally.frames > 0)
    reporter_.note(
        format("{}: looked at {}, and dropped {}", name, report::count_of(tally.frames, "frame"), tally.dropped));
}

}  // namespace thimble::streams
