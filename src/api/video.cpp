#include "thimble/video.h"

#include <utility>

#include "api/states.h"
#include "base/naming.h"
#include "media/source_kind.h"

namespace thimble {
namespace {

std::vector<streams::Source> sources_at(const std::vector<std::string>& addresses) {
  std::vector<streams::Source> sources;
  sources.reserve(addresses.size());
  for (const std::string& address : addresses) sources.push_back(streams::source_at(address));
  return sources;
}

streams::VideoOptions feed_options(const VideoOptions& options) {
  const MotionOptions motion = options.motion.value_or(MotionOptions{});
  return {.stride = options.stride,
          .timeout_seconds = options.timeout_seconds,
          .retries = options.retries,
          .transport = options.transport,
          .hardware = options.hwaccel,
          .decoder = options.decoder,
          .colour_matrix = options.color_matrix,
          .colour_range = options.color_range,
          .ca_file = options.ca_file,
          .poll_seconds = options.poll_seconds,
          .gates_on_motion = options.motion.has_value(),
          .motion = {motion.sensitivity, motion.heartbeat_seconds, motion.hold_seconds}};
}

}  // namespace

Frame::Frame(std::unique_ptr<State> state) : state_(std::move(state)) {}
Frame::Frame(Frame&&) noexcept = default;
Frame& Frame::operator=(Frame&&) noexcept = default;
Frame::~Frame() = default;

std::size_t Frame::source() const { return state_->source; }
std::int64_t Frame::number() const { return state_->kept.decoded->number; }
double Frame::time() const { return state_->kept.time(); }
std::int64_t Frame::dropped() const { return state_->kept.decoded->dropped; }
int Frame::width() const { return state_->kept.decoded->size().width; }
int Frame::height() const { return state_->kept.decoded->size().height; }
double Frame::pixel_aspect() const { return state_->kept.decoded->pixel_aspect(); }
std::vector<std::uint8_t> Frame::rgb() const { return state_->kept.rgb(); }

Video::State::State(const std::vector<std::string>& addresses, const VideoOptions& options)
    : sources(sources_at(addresses)),
      on_warning(options.on_warning),
      feed(sources, feed_options(options), options.budget_bytes) {}

std::vector<streams::Event> Video::State::next_round(std::size_t most) {
  std::vector<streams::Event> round;
  while (round.empty() && !feed.is_over()) round = feed.next_round(most);
  for (const streams::Event& event : round) {
    if (event.error) errors.emplace_back(event.source, event.error);
    if (!event.warning.empty() && on_warning) on_warning(event.warning);
  }
  return round;
}

void Video::State::throw_any_error() {
  if (errors.empty()) return;
  const auto [source, error] = std::move(errors.front());
  errors.pop_front();
  try {
    std::rethrow_exception(error);
  } catch (const Error&) {
    rethrow_naming(sources[source].name);
  }
}

std::vector<streams::Event> Video::State::next_frames(std::size_t most) {
  while (true) {
    throw_any_error();
    std::vector<streams::Event> round = next_round(most);
    if (round.empty()) return round;
    std::erase_if(round, [](const streams::Event& event) { return !event.frame; });
    if (!round.empty()) return round;
  }
}

Video::Video(std::unique_ptr<State> state) : state_(std::move(state)) {}

Video::Video(const std::string& source, const VideoOptions& options) {
  try {
    state_ = std::make_unique<State>(std::vector{source}, options);
  } catch (const Error&) {
    rethrow_naming(media::without_secrets(source));
  }
}

Video Video::cameras(const std::vector<std::string>& addresses, const VideoOptions& options) {
  return addresses.size() == 1 ? Video(addresses[0], options) : Video(std::make_unique<State>(addresses, options));
}

Video::Video(Video&&) noexcept = default;
Video& Video::operator=(Video&&) noexcept = default;
Video::~Video() = default;

std::optional<Frame> Video::next() {
  std::vector<streams::Event> events = state_->next_frames(1);
  if (events.empty()) return std::nullopt;
  return Frame(std::make_unique<Frame::State>(Frame::State{streams::OwnFeed::keep(events[0]), events[0].source}));
}

std::vector<Frame> Video::next_of_each() {
  std::vector<Frame> frames;
  for (streams::Event& event : state_->next_frames(state_->sources.size()))
    frames.push_back(Frame(std::make_unique<Frame::State>(Frame::State{streams::OwnFeed::keep(event), event.source})));
  return frames;
}

double Video::rate() const { return state_->feed.stated_rate(); }
std::int64_t Video::length() const { return state_->feed.stated_length(); }

void Video::stop() { state_->feed.stop(); }

}  // namespace thimble
