#include "thimble/vehicles.h"

#include <deque>
#include <utility>

#include "api/conversions.h"
#include "api/states.h"
#include "streams/round.h"
#include "streams/vehicle_watch.h"

namespace thimble {

struct Vehicles::State {
  State(tasks::PlateTask& plates, Video::State& frames, const VehicleOptions& options) : task(plates), video(frames) {
    const streams::VehicleOptions wanted{.tracker = {.least_confidence = options.text_confidence,
                                                     .gap_seconds = options.gap_seconds,
                                                     .repeat_seconds = options.repeat_seconds},
                                         .reports_early = options.early};
    while (watches.size() < video.sources.size()) watches.emplace_back(wanted, video.feed.is_urgent());
  }

  void take(const streams::Event& event, const tasks::PictureSource* picture) {
    const auto report = [&](const streams::Vehicle& vehicle) {
      due.push_back({event.source, api::plate_of(vehicle.best, vehicle.plate), vehicle.best_seen.frame,
                     vehicle.first_seen.seconds, vehicle.last_seen.seconds, vehicle.sightings});
    };
    streams::VehicleWatch& watch = watches[event.source];
    if (event.frame) {
      if (event.still_seconds > 0) watch.pass_still_time(event.still_seconds);
      watch.add_frame(*event.frame, task.find(*picture), report);
      return video.feed.set_unsettled(event.source, watch.is_unsettled());
    }
    watch.finish(report);
  }

  tasks::PlateTask& task;
  Video::State& video;
  std::deque<streams::VehicleWatch> watches;
  std::deque<Vehicle> due;
};

Vehicles::Vehicles(PlateReader& reader, Video& video, const VehicleOptions& options)
    : state_(std::make_unique<State>(reader.state_->task, *video.state_, options)) {}

Vehicles::Vehicles(Vehicles&&) noexcept = default;
Vehicles& Vehicles::operator=(Vehicles&&) noexcept = default;
Vehicles::~Vehicles() = default;

std::optional<Vehicle> Vehicles::next() {
  while (state_->due.empty()) {
    state_->video.throw_any_error();
    tasks::DetectTask& detector = state_->task.detect_task();
    std::vector<streams::Event> round = state_->video.next_round(detector.most_ahead());
    if (round.empty()) return std::nullopt;
    streams::take_round(detector, round, [&](const streams::Event& event, const tasks::PictureSource* picture) {
      state_->take(event, picture);
    });
  }
  Vehicle vehicle = std::move(state_->due.front());
  state_->due.pop_front();
  return vehicle;
}

}  // namespace thimble
