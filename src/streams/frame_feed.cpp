#include "streams/frame_feed.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "media/source_kind.h"
#include "video/jetson.h"

namespace thimble::streams {
namespace {

constexpr std::size_t kMostCertificateBytes = kMiB;

// FFmpeg would take a file that it cannot use for one that trusts nobody, and the camera would get the blame.
void require_certificates(const std::string& path) {
  if (read_text_file(path, kMostCertificateBytes).find("-----BEGIN CERTIFICATE-----") == std::string::npos)
    fail("{} holds no certificate in PEM form; `openssl x509 -in FILE` converts one", path);
}

void check(const VideoOptions& options) {
  check(options.motion);
  if (!options.ca_file.empty()) require_certificates(options.ca_file);
  if (!(options.poll_seconds >= kLeastPollSeconds && options.poll_seconds <= kMostTimeoutSeconds)) {
    fail("the time between snapshots must be from {} to {} seconds, not {}", kLeastPollSeconds, kMostTimeoutSeconds,
         options.poll_seconds);
  }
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
  if (std::ranges::count(kColourMatrices, options.colour_matrix) == 0)
    fail("there is no colour matrix named \"{}\"", options.colour_matrix);
  if (std::ranges::count(kColourRanges, options.colour_range) == 0)
    fail("the colour range must be auto, limited or full, not \"{}\"", options.colour_range);
}

std::vector<std::string> decoder_names(std::string_view list) {
  constexpr std::string_view kSeparators = ", ";
  std::vector<std::string> names;
  for (std::size_t start = 0; (start = list.find_first_not_of(kSeparators, start)) != std::string_view::npos;)
    start += names.emplace_back(list.substr(start, list.find_first_of(kSeparators, start) - start)).size();
  if (names.empty() && !list.empty()) fail("a decoder is named as in h264_nvmpi,hevc_nvmpi, not \"{}\"", list);
  return names;
}

void force_colours(video::Frame& frame, const VideoOptions& options) {
  static_assert(kColourMatrices[static_cast<std::size_t>(video::Colours::bt601)] == "bt601" &&
                kColourMatrices[static_cast<std::size_t>(video::Colours::fcc)] == "fcc");
  if (frame.colours == video::Colours::rgb) return;
  const auto* const matrix = std::ranges::find(kColourMatrices, options.colour_matrix);
  if (*matrix != "auto") frame.colours = static_cast<video::Colours>(matrix - kColourMatrices.begin());
  if (options.colour_range != "auto") frame.is_full_range = options.colour_range == "full";
}

bool needs_system_ffmpeg(std::string_view hardware) {
  return hardware == "vaapi" || hardware == "drm" || hardware == "jetson";
}

void narrow_automatic_hardware(video::DecoderSettings& settings, bool is_bounded) {
  if (settings.hardware != "auto") return;
  const bool is_jetson = video::has_jetson_video_engine();
  // The lean FFmpeg has no decoder for a Jetson, but a limit may have no room for the system's.
  settings.prefers_system_ffmpeg = is_jetson && !is_bounded && settings.decoders.empty();
  if (settings.keeps_on_gpu && !is_jetson) settings.hardware = "cuda";
  // A driver's memory can be neither measured beforehand nor capped, so a budget or a cgroup's limit rules it out.
  if (!settings.keeps_on_gpu && is_bounded) settings.hardware = "none";
}

}  // namespace

Source source_at(const std::string& address) { return {address, media::without_secrets(address)}; }

video::DecoderSettings decoder_settings(std::string address, const VideoOptions& options, const std::atomic<bool>& stop,
                                        FeedPurpose purpose) {
  check(options);
  using media::CameraKind;
  const bool is_plain_pipe = !media::is_camera_address(address) && media::is_piped(address);
  const CameraKind kind = is_plain_pipe ? CameraKind::pipe : media::camera_kind(address);
  const bool is_live = is_plain_pipe ? !purpose.reads_pipes_whole : kind != CameraKind::none;
  if (kind == CameraKind::rtsp || kind == CameraKind::http) {
    const std::size_t scheme_length = address.find(':');
    address.replace(0, scheme_length, lower_case(address.substr(0, scheme_length)));
  }
  return {.address = address,
          .is_live = is_live,
          .kind = kind,
          .device = kind == CameraKind::device ? video::parse_device_address(address) : video::DeviceRequest{},
          .pipe = kind == CameraKind::pipe ? video::shared_pipe(std::string(media::without_scheme(address))) : nullptr,
          .ca_file = options.ca_file,
          .poll_seconds = options.poll_seconds,
          .stride = options.stride,
          .transport = options.transport,
          .hardware = options.hardware,
          .decoders = decoder_names(options.decoder),
          .keeps_on_gpu = purpose.keeps_on_gpu,
          .prefers_system_ffmpeg = needs_system_ffmpeg(options.hardware),
          .timeout_seconds = options.timeout_seconds,
          .stop = &stop,
          .kept_frames = is_live ? video::kLiveKeptFrames : (purpose.drops_frames ? 0 : 1),
          .spare_frames = is_live && purpose.drops_frames ? std::optional(video::kLiveKeptFrames) : std::nullopt};
}

FrameFeed::FrameFeed(std::vector<Source> sources, const VideoOptions& options, const StreamBudget& budget,
                     const std::atomic<bool>& stop, FeedPurpose purpose)
    : never_gives_up_(purpose.never_gives_up), budget_(budget), stop_(stop) {
  if (sources.empty()) fail("there are no cameras to watch");
  std::vector<video::DecoderSettings> settings;
  for (Source& source : sources) {
    const VideoOptions& own = source.options ? *source.options : options;
    video::DecoderSettings& each = settings.emplace_back(decoder_settings(source.address, own, stop, purpose));
    if (each.pipe && std::ranges::count(settings, each.pipe, &video::DecoderSettings::pipe) > 1)
      fail("{} is named twice, and a pipe can be read only once", source.name);
    // A camera's pipe stays open, for a feed that takes this one's place.
    if (each.pipe && !each.is_live) video::stop_sharing(each.pipe);
    if (!each.is_live && sources.size() > 1) fail("{} is no camera; only cameras can be watched together", source.name);
    if (!each.is_live && media::is_misread_by_ffmpeg(each.address))
      fail("this TIFF cannot be read as a video; give its path where a picture is asked for");
    narrow_automatic_hardware(each, budget.allowance()->is_bounded());
    each.allowance = std::make_shared<video::Allowance>(budget.allowance());
    states_.push_back({.name = std::move(source.name), .options = own, .allowance = each.allowance});
    if (own.gates_on_motion) states_.back().gate = std::make_unique<MotionGate>(own.motion);
  }
  is_live_ = settings[0].is_live;
  set_aside(sources, settings);

  const auto make_decoder = [&plugin = video::load_plugin()](const video::DecoderSettings& each) {
    return std::unique_ptr<video::Decoder>(plugin.new_decoder(each));
  };
  if (!is_live_) {
    file_ = make_decoder(settings[0]);
    if (!file_) throw std::bad_alloc();
    return;
  }
  std::vector<video::DecoderSettings> watched;
  for (std::size_t source = 0; source < states_.size(); ++source) {
    if (states_[source].phase != State::Phase::running) continue;
    states_[source].camera = watched.size();
    camera_sources_.push_back(source);
    watched.push_back(std::move(settings[source]));
  }
  cameras_.emplace(std::move(watched),
                   video::CameraPolicy{.retries = options.retries, .never_gives_up = never_gives_up_}, make_decoder);
}

// In rounds, so that no source has more than it must while another has less: first the least of each, in their order,
// then room for larger packets, and then the frames that spare a decoder from waiting for the network.
void FrameFeed::set_aside(std::span<const Source> sources, std::span<video::DecoderSettings> settings) {
  std::vector<std::size_t> admitted;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    if (!sources[source].surveyed) continue;
    const video::Outcome& surveyed = *sources[source].surveyed;
    const video::Need& need = surveyed.need;
    State& state = states_[source];
    state.needed_bytes = surveyed_bytes(surveyed, budget_.is_recorded());
    if (surveyed.status != video::Status::done) {
      // A camera may answer next time, and a source may fit better than it did into the survey's room.
      const bool is_final =
          is_live_ ? surveyed.status == video::Status::denied : surveyed.status != video::Status::over_budget;
      if (!is_final) continue;
      state.verdict = surveyed;
    } else if (state.allowance->reserve(state.needed_bytes - need.ample_bytes + need.least_bytes)) {
      if (!is_live_) settings[source].extent = need.extent;
      if (settings[source].spare_frames) settings[source].spare_frames = 0;
      admitted.push_back(source);
      continue;
    } else {
      state.verdict = {video::Status::over_budget, video::describe_decoding(need), need};
    }
    if (is_live_ && never_gives_up_) {
      state.verdict = {};
    } else {
      end(source);
    }
  }
  for (int frames = 0; frames <= video::kLiveKeptFrames; ++frames) {
    for (const std::size_t source : admitted) {
      const std::size_t bytes = states_[source].needed_bytes + frames * sources[source].surveyed->need.frame_bytes;
      if (states_[source].allowance->reserve(bytes) && settings[source].spare_frames)
        settings[source].spare_frames = frames;
    }
  }
}

void FrameFeed::require(std::size_t source, const video::Outcome& outcome) const {
  if (outcome.status != video::Status::over_budget) return video::require(outcome);
  const video::Need& need = outcome.need;
  // An encoder knows nothing of the decoder beside it.
  std::size_t bytes = need.ample_bytes > 0 ? need.ample_bytes : states_[source].allowance->held_bytes();
  if (budget_.is_recorded()) bytes += need.encoding_bytes;
  for (const State& other : states_) {
    if (&other != &states_[source])
      bytes += other.needed_bytes > 0 ? other.needed_bytes : other.allowance->held_bytes();
  }
  budget_.refuse(outcome.cause, bytes, need.is_known);
}

bool FrameFeed::is_over() const {
  return std::ranges::all_of(states_, [](const State& state) { return state.phase == State::Phase::over; });
}

void FrameFeed::end(std::size_t source) {
  if (states_[source].phase == State::Phase::running) states_[source].phase = State::Phase::ending;
}

std::optional<Event> FrameFeed::next_end() {
  for (std::size_t source = 0; source < states_.size(); ++source) {
    if (stop_) end(source);
    if (states_[source].phase == State::Phase::ending) return end_event(source, states_[source].verdict);
  }
  return std::nullopt;
}

std::optional<Event> FrameFeed::next(std::chrono::milliseconds patience) {
  if (std::optional<Event> end = next_end(); end || is_over()) return end;
  if (!is_live()) return next_from_file();
  std::optional<video::CameraEvent> event = cameras_->next(patience);
  return event ? camera_event(std::move(*event)) : std::nullopt;
}

std::vector<Event> FrameFeed::next_round(std::size_t most, std::chrono::milliseconds patience) {
  std::vector<Event> round;
  const auto add = [&](std::optional<Event> event) {
    if (event) round.push_back(std::move(*event));
  };
  add(is_live() ? next_end() : next(patience));
  if (!is_live() || !round.empty() || is_over()) return round;
  for (video::CameraEvent& event : cameras_->next_round(most, patience)) add(camera_event(std::move(event)));
  return round;
}

std::optional<Event> FrameFeed::next_from_file() {
  video::FramePtr frame;
  const video::Outcome outcome = file_->next(frame);
  if (outcome.status != video::Status::done || !frame) return end_event(0, outcome);
  if (frame->number % states_[0].options.stride != 0) return std::nullopt;
  return frame_event(0, std::move(frame));
}

std::optional<Event> FrameFeed::camera_event(video::CameraEvent event) {
  const std::size_t source = camera_sources_[event.camera];
  if (event.frame) return frame_event(source, std::move(event.frame));
  if (event.kind == video::CameraEvent::Kind::given_up) return end_event(source, event.outcome);
  State& state = states_[source];
  if (event.outcome.cause == state.loss) return std::nullopt;
  state.loss = event.outcome.cause;
  const bool is_too_large = event.outcome.status == video::Status::over_budget;
  return Event{.kind = Event::Kind::interruption,
               .source = source,
               .warning = format("{}: {}{}; trying again", state.name, state.loss,
                                 is_too_large ? "; the budget has no room for that" : "")};
}

std::optional<Event> FrameFeed::frame_event(std::size_t source, video::FramePtr frame) {
  State& state = states_[source];
  const bool was_lost = !std::exchange(state.loss, {}).empty();
  const double elapsed_seconds = frame->seconds - std::exchange(state.last_seconds, frame->seconds);
  if (state.gate && !state.gate->wants(*frame, state.is_unsettled || was_lost)) {
    state.still_seconds += elapsed_seconds;
    return std::nullopt;
  }
  state.tally = {state.tally.frames + 1, frame->dropped};
  if (state.options.max_frames && state.tally.frames >= *state.options.max_frames) end(source);
  force_colours(*frame, state.options);
  Event event{.source = source,
              .frame = std::move(frame),
              .is_reconnection = was_lost,
              .still_seconds = std::exchange(state.still_seconds, 0)};
  if (event.frame->is_hdr && !std::exchange(state.has_shown_hdr, true)) {
    event.warning =
        format("{} is HDR, which is not tone-mapped; the network sees it dull, and may miss objects", state.name);
  } else if (event.frame->driver != nullptr && budget_.allowance()->is_bounded() &&
             !std::exchange(state.has_shown_driver, true)) {
    event.warning = format("{} is decoded by {}, whose driver takes memory that the budget does not count", state.name,
                           event.frame->driver);
  }
  return event;
}

Event FrameFeed::end_event(std::size_t source, const video::Outcome& outcome) {
  states_[source].phase = State::Phase::over;
  Event event{.kind = Event::Kind::end, .source = source};
  try {
    require(source, outcome);
    if (file_ && file_->met_damage())
      event.warning = format("{} is damaged; frames may be wrong or missing", name(source));
  } catch (const Error&) {
    event.error = std::current_exception();
  }
  if (const std::optional<std::size_t> camera = states_[source].camera) cameras_->stop(*camera);
  states_[source].allowance->end_reservation();
  file_.reset();
  return event;
}

}  // namespace thimble::streams
