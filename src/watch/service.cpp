#include "watch/service.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/system_limits.h"
#include "media/source_kind.h"
#include "streams/survey.h"
#include "tasks/device.h"
#include "watch/snapshots.h"
#include "watch/systemd.h"

namespace thimble::watch {
namespace {

constexpr double kChoreSeconds = 0.25;
constexpr streams::FeedPurpose kPurpose{.drops_frames = true, .never_gives_up = true};

Eyes& eyes_for(const CameraConfig& camera, const Config& config, const tasks::Context& context,
               std::vector<std::unique_ptr<Eyes>>& all, LoadNetwork load) {
  const auto same = std::ranges::find(all, camera.model.fingerprint, &Eyes::fingerprint);
  if (same != all.end()) return **same;
  try {
    return *all.emplace_back(std::make_unique<Eyes>(context, camera.model, camera.narration.reads_plates, load));
  } catch (const BudgetError&) {
    throw;
  } catch (const Error& error) {
    fail("{}: line {}: {}", config.path, camera.model.line, error.what());
  }
}

// Labels are known only once the models are.
void check_labels(const Config& config, std::span<const std::unique_ptr<Eyes>> all) {
  for (const Rule& rule : config.rules) {
    for (const std::string& label : rule.labels) {
      if (std::ranges::none_of(all, [&](const auto& eyes) { return eyes->can_see(label); }))
        fail("{}: line {}: no camera's model has the label \"{}\"", config.path, rule.line, label);
    }
  }
}

std::shared_ptr<Board> board_for(const Config& config) {
  auto board = std::make_shared<Board>();
  for (const CameraConfig& camera : config.cameras) board->cameras.push_back({camera.name});
  return board;
}

streams::Source source_for(const std::string& address, const CameraConfig& camera) {
  streams::Source source{address, camera.name};
  source.options = camera.video;
  return source;
}

}  // namespace

std::vector<std::string> check_config(const Config& config, const Log& log) {
  const tasks::Context context({.threads = 1});
  std::vector<std::unique_ptr<Eyes>> all;
  const std::atomic<bool> never = false;
  for (const CameraConfig& camera : config.cameras) {
    eyes_for(camera, config, context, all, [](const std::string& path) { return model::load_network(path); });
    streams::decoder_settings(camera.source, camera.video, never, kPurpose);
  }
  check_labels(config, all);
  if (config.allow_list) AllowListFile(config.allow_list->path, config.allow_list->dates, log).list();
  if (config.record && access(config.record->path.c_str(), F_OK) == 0)
    Record(*config.record, Record::Access::read).search_as_json({}, 1);
  std::vector<std::string> warnings;
  for (const auto& eyes : all) warnings.insert(warnings.end(), eyes->warnings().begin(), eyes->warnings().end());
  return warnings;
}

Service::Service(Config config, const Log& log, const std::atomic<bool>& stop)
    : config_(std::move(config)),
      log_(log),
      stop_(stop),
      context_(tasks::open_context(config_.settings)),
      board_(board_for(config_)),
      cameras_claim_(context_.ledger(), "tracks", budget::Hold::standing),
      outputs_claim_(context_.ledger(), "outputs", budget::Hold::standing, PostOffice::memory_bytes(config_)),
      list_claim_(context_.ledger(), "allow-list", budget::Hold::standing,
                  config_.allow_list ? AllowListFile::kMemoryBytes : 0),
      page_claim_(context_.ledger(), "page", budget::Hold::standing, config_.page ? Page::kMemoryBytes : 0),
      office_{*board_, [this](Event event) { post_.value().post(std::move(event)); },
              [this](const std::string& text, double unix_seconds) -> std::optional<Verdict> {
                if (!list_) return std::nullopt;
                return list_->list().judge(text, config_.allow_list.value().forgiven, unix_seconds);
              },
              config_.record&& config_.record->keeps_pictures} {
  keep_heap_small();  // Before any thread gets a heap of its own.
  open_cameras();
  if (config_.allow_list) list_.emplace(config_.allow_list->path, config_.allow_list->dates, log);
  post_.emplace(config_, board_, log);
  if (config_.page) page_.emplace(*config_.page, *board_, *post_);
  budget::Ledger& ledger = context_.ledger();
  ledger.add_worker_threads(PostOffice::threads(config_) + (page_ ? 1 : 0));

  const streams::StreamJob job = survey();
  budget_.emplace(ledger, job);
  const std::size_t bytes = job.stream_bytes();
  if (budget_->allowance()->total_bytes() < std::max<std::size_t>(bytes, 1))
    budget_->refuse(bytes > 0 ? "that is for all cameras that answered" : "no camera has answered", bytes, bytes > 0);
  budget_->take_back();
  for (const auto& eyes : eyes_) eyes->task().session().prepare();
  for (Camera& camera : cameras_) {
    if (camera.large)
      camera.lookout->set_large_stream(std::make_unique<LargeStream>(*camera.large, purpose(), *budget_, stop_, log_));
  }
  post_gpu_use();
  if (page_) log_.note(format("the page is at {}", page_->url()));
}

Service::~Service() = default;

void Service::open_cameras() {
  std::size_t bytes = config_.page || office_.takes_pictures ? kSnapshotWorkBytes : 0;
  // Cameras that differ only in their options share weights on a GPU. The host's ledger would measure those twice.
  std::map<std::string, model::NetworkPtr> shared;
  const auto load = [&](const std::string& path) {
    model::NetworkPtr& network = shared[path];
    if (!network || !context_.has_device()) network = model::load_network(path);
    return network;
  };
  for (const CameraConfig& camera : config_.cameras) {
    Eyes& eyes = eyes_for(camera, config_, context_, eyes_, load);
    cameras_.push_back({source_for(camera.source, camera), std::nullopt, media::is_live_source(camera.source),
                        std::make_unique<Lookout>(camera, cameras_.size(), eyes, office_)});
    if (!camera.read_source.empty()) {
      cameras_.back().large = source_for(camera.read_source, camera);
      cameras_.back().large->name += "'s read_source";
    }
    bytes += Lookout::memory_bytes(config_, camera);
  }
  cameras_claim_.resize(bytes);
  check_labels(config_, eyes_);
  for (const auto& eyes : eyes_) {
    for (const std::string& warning : eyes->warnings()) log_.warn(warning);
    eyes->task().expect_usual_picture();
  }
}

streams::FeedPurpose Service::purpose() const {
  streams::FeedPurpose purpose = kPurpose;
  purpose.keeps_on_gpu =
      std::ranges::all_of(eyes_, [](const auto& eyes) { return eyes->task().session().is_on_device(); });
  return purpose;
}

streams::StreamJob Service::survey() {
  const std::size_t room_bytes = streams::survey_room_bytes(context_.ledger());
  if (room_bytes == 0) return {};
  std::vector<streams::Source*> sources;
  for (Camera& camera : cameras_) {
    sources.push_back(&camera.source);
    if (camera.large) sources.push_back(&*camera.large);
  }
  const auto settings_at = [&](std::size_t at) {
    return streams::decoder_settings(sources[at]->address, sources[at]->options.value(), stop_, purpose());
  };
  const std::vector<video::Outcome> outcomes = streams::survey(sources.size(), settings_at, room_bytes);
  streams::StreamJob job;
  for (std::size_t at = 0; at < sources.size(); ++at) {
    sources[at]->surveyed = outcomes[at];
    job.add(outcomes[at], media::is_live_source(sources[at]->address));
    job.uses_tls |= video::uses_tls(sources[at]->address);
  }
  for (const auto& eyes : eyes_) {
    const engine::Executable& network = eyes->task().session().executable();
    job.streamable_bytes += network.smallest_resident().bytes() - network.smallest().bytes();
  }
  return job;
}

bool Service::reconfigure(const Config& config) {
  std::optional<AllowListFile> list;
  if (config.allow_list) list.emplace(config.allow_list->path, config.allow_list->dates, log_);
  if (config.fingerprint != config_.fingerprint) return false;
  check_labels(config, eyes_);
  list_ = std::move(list);
  config_ = config;
  post_.value().set_rules(config.rules);
  for (std::size_t index = 0; index < cameras_.size(); ++index)
    cameras_[index].lookout->reconfigure(config.cameras[index]);
  return true;
}

void Service::post_gpu_use() {
  if (!context_.has_device()) return;
  tasks::GpuUse use;
  tasks::BatchTally tally;
  for (const auto& eyes : eyes_) {
    eyes->add_to(use);
    tally += eyes->task().batch_tally();
  }
  const std::lock_guard lock(board_->mutex);
  board_->gpu = std::move(use);
  board_->batches = tally;
}

void Service::do_chores() {
  next_chores_ = after_seconds(kChoreSeconds);
  if (list_) list_->follow();
  for (const Camera& camera : cameras_) camera.lookout->check_silence();
  notify_systemd("WATCHDOG=1");
  post_gpu_use();
  const std::lock_guard lock(board_->mutex);
  board_->last_turn = Clock::now();
  board_->list_problem = list_ ? list_->problem() : "";
}

// All but its frame.
void Service::handle(const streams::Event& event, Camera& camera) {
  if (!event.warning.empty()) log_.warn(event.warning);
  if (event.is_reconnection) log_.note(format("{}: connected", camera.source.name));
  if (event.frame) return;
  if (event.kind == streams::Event::Kind::interruption)
    return camera.lookout->note_loss(
        event.warning.substr(std::min(camera.source.name.size() + 2, event.warning.size())));
  camera.lookout->finish();
  try {
    if (event.error) std::rethrow_exception(event.error);
  } catch (const BudgetError&) {
    throw;
  } catch (const Error& error) {
    log_.warn(format("{}: {}", camera.source.name, error.what()));
    has_source_failed_ = true;
  }
}

void Service::take_round(std::span<const streams::Event> round, const std::vector<std::size_t>& cameras) {
  struct Look {
    Lookout* lookout;
    const video::Frame* frame;
    const video::Frame* sight;
  };
  std::vector<Look> looks;
  for (const streams::Event& event : round) {
    Camera& camera = cameras_[cameras[event.source]];
    handle(event, camera);
    if (!event.frame) continue;
    if (const video::Frame* sight = camera.lookout->begin_frame(*event.frame)) {
      looks.push_back({camera.lookout.get(), event.frame.get(), sight});
    } else {
      camera.lookout->finish_frame(*event.frame, nullptr);
    }
  }
  for (const auto& eyes : eyes_) {
    std::vector<const Look*> own;
    std::vector<tasks::PictureSource> sights;
    for (const Look& look : looks) {
      if (&look.lookout->eyes() != eyes.get()) continue;
      own.push_back(&look);
      sights.emplace_back(*look.sight);
    }
    eyes->task().run_in_batches(
        sights, [&](std::size_t index) { own[index]->lookout->finish_frame(*own[index]->frame, &sights[index]); });
  }
}

bool Service::play(const std::vector<std::size_t>& cameras, FunctionRef<bool()> goes_on) {
  std::vector<streams::Source> sources;
  sources.reserve(cameras.size());
  for (const std::size_t index : cameras) sources.push_back(cameras_[index].source);
  const streams::VideoOptions options = sources[0].options.value();
  streams::FrameFeed feed(std::move(sources), options, budget_.value(), stop_, purpose());
  std::size_t most_ahead = 1;
  for (const auto& eyes : eyes_) most_ahead = std::max(most_ahead, eyes->task().most_ahead());
  while (!feed.is_over()) {
    take_round(feed.next_round(most_ahead), cameras);
    if (!feed.is_live()) post_.value().wait_for_room();
    if (Clock::now() < next_chores_) continue;
    do_chores();
    if (!goes_on()) return false;
  }
  return true;
}

void Service::run(FunctionRef<bool()> goes_on) {
  std::vector<std::size_t> live;
  for (std::size_t index = 0; index < cameras_.size() && !stop_; ++index) {
    if (cameras_[index].is_live) {
      live.push_back(index);
    } else if (!play({index}, goes_on)) {
      return;
    }
  }
  if (!live.empty() && !stop_) play(live, goes_on);
}

PostOffice::Ending Service::close(double seconds) {
  page_.reset();
  for (const Camera& camera : cameras_) camera.lookout->finish();
  return post_.value().close(seconds);
}

}  // namespace thimble::watch
