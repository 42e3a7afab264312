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

std::optional<streams::Event> Video::State::next_event() {
  std::optional<streams::Event> event;
  while (!event && !feed.is_over()) event = feed.next();
  if (event && !event->warning.empty() && on_warning) on_warning(event->warning);
  return event;
}

void Video::State::throw_any_error(const streams::Event& event) const {
  if (!event.error) return;
  try {
    std::rethrow_exception(event.error);
  } catch (const Error&) {
    rethrow_naming(sources[event.source].name);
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
  while (std::optional<streams::Event> event = state_->next_event()) {
    if (event->frame)
      return Frame(std::make_unique<Frame::State>(Frame::State{streams::OwnFeed::keep(*event), event->source}));
    state_->throw_any_error(*event);
  }
  return std::nullopt;
}

double Video::rate() const { return state_->feed.stated_rate(); }
std::int64_t Video::length() const { return state_->feed.stated_length(); }

void Video::stop() { state_->feed.stop(); }

}  // namespace thimble
