#include "streams/frame_feed.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <utility>

#include "base/error.h"
#include "media/source_kind.h"

namespace thimble::streams {
namespace {

// How long a signal or another thread may have to wait to be noticed.
constexpr std::chrono::milliseconds kPatience{100};

VideoOptions checked(const VideoOptions& options) {
  if (options.stride < 1) fail("the stride must be at least 1, not {}", options.stride);
  if (!(options.timeout_seconds >= kLeastTimeoutSeconds && options.timeout_seconds <= kMostTimeoutSeconds)) {
    fail("the timeout must be from {} to {} seconds, not {}", kLeastTimeoutSeconds, kMostTimeoutSeconds,
         options.timeout_seconds);
  }
  if (options.retries.value_or(0) < 0) fail("the retries cannot be {}", *options.retries);
  if (!options.transport.empty() && std::ranges::count(kTransports, options.transport) == 0)
    fail("the transport must be tcp or udp, not \"{}\"", options.transport);
  if (std::ranges::count(kHardwareDecoders, options.hardware) == 0)
    fail("there is no hardware decoder named \"{}\"", options.hardware);
  return options;
}

std::string decoding_hardware(const std::string& asked, const video::Allowance& allowance, bool keeps_on_gpu) {
  if (asked != "auto") return asked;
  if (keeps_on_gpu) return "cuda";
  // A driver's memory can be neither measured beforehand nor capped, so a budget or a cgroup's limit rules it out.
  return allowance.is_bounded() ? "none" : "auto";
}

}  // namespace

Source source_at(const std::string& address) { return {address, media::without_secrets(address)}; }

FrameFeed::FrameFeed(std::vector<Source> sources, const VideoOptions& options, const StreamBudget& budget,
                     const std::atomic<bool>& stop, FeedPurpose purpose)
    : options_(checked(options)), budget_(budget), stop_(stop), is_recorded_(purpose.is_recorded) {
  if (sources.empty()) fail("there are no cameras to watch");
  std::vector<video::DecoderSettings> settings;
  for (Source& source : sources) {
    const bool is_camera = media::is_camera_address(source.address);
    if (!is_camera && sources.size() > 1) fail("{} is no camera; only cameras can be watched together", source.name);
    settings.push_back({.address = std::move(source.address),
                        .is_live = is_camera,
                        .transport = options.transport,
                        .hardware = decoding_hardware(options.hardware, *budget.allowance(), purpose.keeps_on_gpu),
                        .keeps_on_gpu = purpose.keeps_on_gpu,
                        .timeout_seconds = options.timeout_seconds,
                        .stop = &stop,
                        .allowance = budget.allowance().get()});
    states_.push_back({std::move(source.name)});
  }
  const auto make_decoder = [&plugin = video::load_plugin()](const video::DecoderSettings& each) {
    return std::unique_ptr<video::Decoder>(plugin.new_decoder(each));
  };
  if (settings[0].is_live) {
    cameras_.emplace(std::move(settings), video::CameraPolicy{.stride = options.stride, .retries = options.retries},
                     make_decoder);
    return;
  }
  file_ = make_decoder(settings[0]);
  if (!file_) throw std::bad_alloc();
}

bool FrameFeed::is_over() const {
  return std::ranges::all_of(states_, [](const State& state) { return state.phase == State::Phase::over; });
}

void FrameFeed::end(std::size_t source) {
  if (states_[source].phase == State::Phase::running) states_[source].phase = State::Phase::ending;
}

std::optional<Event> FrameFeed::next() {
  for (std::size_t source = 0; source < states_.size(); ++source) {
    if (stop_) end(source);
    if (states_[source].phase == State::Phase::ending) return end_event(source);
  }
  if (is_over()) return std::nullopt;
  return is_live() ? next_from_cameras() : next_from_file();
}

std::optional<Event> FrameFeed::next_from_file() {
  video::FramePtr frame;
  const video::Outcome outcome = file_->next(frame);
  if (outcome.status != video::Status::done || !frame) return end_event(0, outcome);
  if (frame->number % options_.stride != 0) return std::nullopt;
  return frame_event(0, std::move(frame));
}

std::optional<Event> FrameFeed::next_from_cameras() {
  std::optional<video::CameraEvent> event = cameras_->next(kPatience);
  if (!event) return std::nullopt;
  if (event->frame) return frame_event(event->camera, std::move(event->frame));
  if (event->kind == video::CameraEvent::Kind::given_up) return end_event(event->camera, event->outcome);
  State& state = states_[event->camera];
  if (event->outcome.cause == state.loss) return std::nullopt;
  state.loss = event->outcome.cause;
  const bool is_too_large = event->outcome.status == video::Status::over_budget;
  return Event{.kind = Event::Kind::interruption,
               .source = event->camera,
               .warning = format("{}: {}{}; trying again", state.name, state.loss,
                                 is_too_large ? ", which is more than the budget has" : "")};
}

Event FrameFeed::frame_event(std::size_t source, video::FramePtr frame) {
  State& state = states_[source];
  state.tally = {state.tally.frames + 1, frame->dropped};
  if (options_.max_frames && state.tally.frames >= *options_.max_frames) end(source);
  const bool was_lost = !std::exchange(state.loss, {}).empty();
  return {.source = source, .frame = std::move(frame), .is_reconnection = was_lost};
}

Event FrameFeed::end_event(std::size_t source, const video::Outcome& outcome) {
  states_[source].phase = State::Phase::over;
  Event event{.kind = Event::Kind::end, .source = source};
  try {
    budget_.require(outcome, is_recorded_);
    if (file_ && file_->met_damage())
      event.warning = format("{} is damaged; frames may be wrong or missing", name(source));
  } catch (const Error&) {
    event.error = std::current_exception();
  }
  if (cameras_) cameras_->stop(source);
  file_.reset();
  return event;
}

}  // namespace thimble::streams
