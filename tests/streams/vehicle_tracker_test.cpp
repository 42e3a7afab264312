// Votes on a plate's text, and following plates through frames.
#include "streams/vehicle_tracker.h"

#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

namespace thimble::testing {
namespace {

using streams::Vehicle;
using tasks::Sighting;
using Texts = std::vector<std::string>;

TEST(PlateVotes, OutvoteASureMisreading) {
  streams::PlateVotes votes;
  EXPECT_EQ(votes.winner().text, "");
  votes.add({"AB128CD", 1}, 1);
  for (const char* text : {"A8123CD", "AB123CD", "AB123GD", "B123CD"}) votes.add({text, 0.5F}, 1);
  EXPECT_EQ(votes.winner().text, "AB123CD");
  EXPECT_FLOAT_EQ(votes.winner().confidence, 0.5F * 1.5F / 3);
  for (int i = 0; i < 1000; ++i) votes.add({"AB123CD", 0.9F}, 1);
  EXPECT_EQ(votes.count("AB123CD"), streams::PlateVotes::kMostReadings - 1);
}

Sighting plate_at(float x, float y, const std::string& text, float confidence = 0.95F) {
  return {{x - 60, y - 14, x + 60, y + 14}, 0.9F, {text, text.empty() ? 0 : confidence}};
}

// Ten frames a second.
class Camera {
 public:
  explicit Camera(const streams::TrackerOptions& options = {}) : tracker_(options) {}

  void show(const std::vector<Sighting>& plates, int frames = 1) {
    for (int i = 0; i < frames; ++i, ++frame_) {
      tracker_.update(
          {frame_, static_cast<double>(frame_) / 10}, {1280, 720}, plates,
          [](const Sighting& plate, vision::Crop& crop) { crop.aim({}, {int(plate.box.y1), 1}); },
          [&](const Vehicle& vehicle) { vehicles.push_back(vehicle); });
    }
  }

  // As a motion gate skips frames.
  void skip(int frames) {
    frame_ += frames;
    tracker_.pass_still_time(frames / 10.0);
  }

  bool is_unsettled() const { return tracker_.is_unsettled(); }

  Texts texts() const {
    Texts all;
    for (const Vehicle& vehicle : vehicles) all.push_back(vehicle.plate.text);
    return all;
  }

  Texts finish() {
    tracker_.finish([&](const Vehicle& vehicle) { vehicles.push_back(vehicle); });
    return texts();
  }

  std::vector<Vehicle> vehicles;

 private:
  streams::VehicleTracker tracker_;
  std::int64_t frame_ = 0;
};

TEST(Tracker, SkippedFramesNeitherLoseNorDoubleAVehicleThatWaits) {
  Camera camera({.repeat_seconds = 0});
  const std::vector<Sighting> waiting{plate_at(600, 400, "AB123CD")};
  EXPECT_FALSE(camera.is_unsettled());
  camera.show(waiting);
  EXPECT_TRUE(camera.is_unsettled());
  camera.show(waiting, 2);
  for (int heartbeat = 0; heartbeat < 3; ++heartbeat) {
    EXPECT_FALSE(camera.is_unsettled());
    camera.skip(30);
    camera.show({}, 5);  // The detector misses it just then.
    EXPECT_TRUE(camera.is_unsettled());
    camera.show(waiting);
  }
  camera.show({}, 20);
  EXPECT_FALSE(camera.is_unsettled());
  EXPECT_EQ(camera.texts(), Texts{"AB123CD"});
}

TEST(Tracker, ReportsAVehicleOnceItHasGone) {
  Camera camera;
  camera.show({}, 5);
  camera.show({plate_at(600, 100, "")});
  camera.show({plate_at(600, 150, "A8123CD", 0.6F)});
  camera.show({}, 4);
  camera.show({plate_at(600, 400, "AB123CD", 0.99F)});
  camera.show({plate_at(600, 450, "AB123CD")});
  camera.show({}, 10);
  EXPECT_EQ(camera.texts(), Texts{});
  camera.show({}, 10);
  ASSERT_EQ(camera.texts(), Texts{"AB123CD"});
  const Vehicle& vehicle = camera.vehicles[0];
  EXPECT_EQ(vehicle.first_seen.seconds, 0.5);
  EXPECT_EQ(vehicle.last_seen.seconds, 1.2);
  EXPECT_EQ(vehicle.sightings, 4);
  EXPECT_EQ(vehicle.best_seen.frame, 11);
  EXPECT_EQ(vehicle.crop.view().width, 400 - 14);
  EXPECT_EQ(camera.finish().size(), 1);
}

TEST(Tracker, ReportsAWaitingVehicleAtOnceAndNotAgain) {
  Camera camera({.reports_early = true});
  camera.show({plate_at(600, 400, "AB123CD")}, 3);
  EXPECT_EQ(camera.texts(), Texts{"AB123CD"});
  camera.show({plate_at(600, 400, "AB123CD")}, 3000);
  camera.show({}, 50);  // Someone stands in front of it.
  camera.show({plate_at(600, 400, "AB123CD")}, 30);
  camera.show({}, 300);
  EXPECT_EQ(camera.texts().size(), 1);
  camera.show({plate_at(600, 400, "AB123CD")}, 3);
  EXPECT_EQ(camera.finish().size(), 2);
}

TEST(Tracker, WaitsForAPlateToBeWhollyInView) {
  Camera camera({.reports_early = true});
  camera.show({plate_at(60, 400, "3CD")}, 30);
  EXPECT_EQ(camera.texts(), Texts{});
  camera.show({plate_at(120, 400, "AB123CD")}, 5);
  EXPECT_EQ(camera.finish(), Texts{"AB123CD"});
}

TEST(Tracker, TellsApartVehiclesThatQueueOrCross) {
  Camera camera;
  camera.show({plate_at(600, 400, "AB123CD")}, 10);
  camera.show({plate_at(600, 400, "XY987ZW")}, 10);
  camera.show({}, 30);
  for (int step = 0; step < 12; ++step) {
    const float x = 100 + 90 * static_cast<float>(step);
    camera.show({plate_at(x, 300, step == 0 ? "KL555MN" : ""), plate_at(1200 - x, 340, step == 11 ? "PQ246RS" : "")});
  }
  EXPECT_EQ(camera.finish(), (Texts{"AB123CD", "XY987ZW", "KL555MN", "PQ246RS"}));
}

TEST(Tracker, TellsApartVehiclesThatFollowEachOtherUnread) {
  Camera camera;
  for (int vehicle = 0; vehicle < 3; ++vehicle) {
    for (int step = 0; step < 10; ++step) {
      const float half = 40 + 4 * static_cast<float>(step);
      const float y = 300 + 15 * static_cast<float>(step);
      camera.show({{{600 - half, y - half / 4, 600 + half, y + half / 4}, 0.9F}});
    }
    camera.show({}, 4);
  }
  EXPECT_EQ(camera.finish().size(), 3);
}

TEST(Tracker, ReportsTheUnreadButNoFlickersOrSecondBoxes) {
  Camera camera;
  camera.show({plate_at(200, 200, "")}, 2);
  camera.show({}, 30);
  camera.show({plate_at(600, 400, "AB123CD", 0.2F), plate_at(660, 400, "")}, 5);
  EXPECT_EQ(camera.finish(), Texts{""});
}

TEST(Tracker, OutlastsMorePlatesThanItCanHold) {
  Camera camera;
  std::vector<Sighting> crowd;
  crowd.reserve(20);
  for (int i = 0; i < 20; ++i) crowd.push_back(plate_at(300, 30 + 33 * static_cast<float>(i), ""));
  camera.show(crowd, 5);
  camera.show({}, 30);
  EXPECT_EQ(camera.vehicles.size(), streams::VehicleTracker::kMostTracks);
  for (int i = 0; i < 500; ++i) {
    camera.show({plate_at(600, 400, "K" + std::to_string(10000 + i))}, 3);
    camera.show({}, 17);
  }
  EXPECT_EQ(camera.finish().size(), streams::VehicleTracker::kMostTracks + 500);
  EXPECT_EQ(camera.vehicles.back().number, std::ssize(camera.vehicles));
}

}  // namespace
}  // namespace thimble::testing
