// Crops, plate text, patterns, votes and the tracker.
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "support/errors.h"
#include "support/pixels.h"
#include "vision/tracker.h"

namespace thimble::testing {
namespace {

using vision::PlatePattern;
using vision::PlateText;
using vision::Sighting;
using vision::TextCoding;
using vision::TextDecoder;
using vision::Vehicle;
using Texts = std::vector<std::string>;

TEST(Crops, EqualSlicingAndThenResizing) {
  const vision::Size size{97, 61};
  const Bytes pixels = noise(size);
  const std::vector<vision::Region> regions{{0, 0, size},       {90, 55, {7, 6}}, {5, 9, {1, 1}},
                                            {10, 20, {40, 12}}, {3, 2, {80, 24}}, {30, 1, {9, 59}}};
  const vision::Size target{40, 12};
  std::vector<vision::Crop> crops(regions.size());
  for (std::size_t i = 0; i < regions.size(); ++i) crops[i].aim(regions[i], target);
  vision::ViewRows rows(rgb_view(pixels, size));
  vision::cut_crops(rows, crops);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const auto& [left, top, part] = regions[i];
    vision::LetterboxRows expected;
    const std::ptrdiff_t stride = std::ptrdiff_t{3} * size.width;
    expected.start({&pixels[top * stride + std::ptrdiff_t{3} * left], part.width, part.height, stride},
                   vision::letterbox(part, target, vision::Fit::stretch));
    vision::ViewRows actual(crops[i].view());
    EXPECT_EQ(all_rows(actual), all_rows(expected)) << i;
  }
}

TEST(Crops, RegionsStayInsideThePicture) {
  const vision::Region wide = vision::region_of({10.9F, 5, 110.9F, 25}, {0.2F, 0.1F}, {120, 100});
  EXPECT_EQ(std::pair(wide.left, wide.top), std::pair(0, 3));
  EXPECT_EQ(wide.size, (vision::Size{120, 24}));
  const vision::Region empty = vision::region_of({120, 100, 120, 100}, {}, {120, 100});
  EXPECT_EQ(std::pair(empty.left, empty.top), std::pair(119, 99));
  EXPECT_EQ(empty.size, (vision::Size{1, 1}));
}

// Each step is `first` with probability `share`, and otherwise the same step of `second`.
std::vector<float> scores_of(std::string_view first, std::string_view second = {}, float share = 1) {
  const std::string_view alphabet = TextDecoder::kUsualAlphabet;
  std::vector<float> scores(first.size() * alphabet.size());
  for (std::size_t i = 0; i < first.size(); ++i) {
    scores[i * alphabet.size() + alphabet.find(first[i])] += share;
    if (!second.empty()) scores[i * alphabet.size() + alphabet.find(second[i])] += 1 - share;
  }
  return scores;
}

PlateText decode(const std::vector<float>& scores, TextCoding coding, std::string_view pattern = {}) {
  return TextDecoder(TextDecoder::kUsualAlphabet, coding, pattern.empty() ? PlatePattern() : PlatePattern(pattern))
      .decode(scores);
}

TEST(PlateText, SlotsKeepRepeatsAndCtcMergesThem) {
  EXPECT_EQ(decode(scores_of("AA_A11__"), TextCoding::slots).text, "AAA11");
  EXPECT_EQ(decode(scores_of("AA_A11__"), TextCoding::ctc).text, "AA1");
  const PlateText blank = decode(scores_of("____"), TextCoding::ctc);
  EXPECT_EQ(blank.text, "");
  EXPECT_EQ(blank.confidence, 0);
}

TEST(PlateText, ConfidenceCountsOnlyDoubtsThatChangeTheText) {
  EXPECT_FLOAT_EQ(decode(scores_of("AB1_", "A81_", 0.75F), TextCoding::slots).confidence, 0.75F);
  EXPECT_FLOAT_EQ(decode(scores_of("AB1_", "AB12", 0.75F), TextCoding::slots).confidence, 0.75F);
  EXPECT_FLOAT_EQ(decode(scores_of("AO1_", "A01_", 0.75F), TextCoding::slots).confidence, 1);
  EXPECT_FLOAT_EQ(decode(scores_of("A__B", "AA_B", 0.75F), TextCoding::ctc).confidence, 1);
  EXPECT_FLOAT_EQ(decode(scores_of("A__B", "A7_B", 0.75F), TextCoding::ctc).confidence, 0.75F);
  EXPECT_FLOAT_EQ(decode(scores_of("A_A", "AAA", 0.75F), TextCoding::ctc).confidence, 0.75F);
}

TEST(PlateText, TakesLogitsAndAnyAlphabet) {
  TextDecoder decoder("_京Ö7", TextCoding::ctc, PlatePattern("@@#"));
  const std::vector<float> logits{0, 9, 0, 0, 9, 0, 0, 0, -5, -5, 4, -5, 0, 0, 0, 9};
  const PlateText plate = decoder.decode(logits);
  EXPECT_EQ(plate.text, "京Ö7");
  EXPECT_NEAR(plate.confidence, 1, 0.01);
  EXPECT_ERROR(decoder.decode(std::vector<float>{0, NAN, 0, 0}), "not numbers");
  EXPECT_ERROR(TextDecoder("ABC", TextCoding::ctc), "one _");
}

TEST(PlatePattern, SettlesLookAlikesAndPlausibleDoubts) {
  EXPECT_EQ(decode(scores_of("0BO1IAO"), TextCoding::slots, "@@-###-@@").text, "OB011AO");
  const PlateText doubtful = decode(scores_of("A8123", "AB123", 0.75F), TextCoding::slots, "@@###");
  EXPECT_EQ(doubtful.text, "AB123");
  EXPECT_FLOAT_EQ(doubtful.confidence, 0.25F);
  EXPECT_EQ(decode(scores_of("MAO12", "MA012", 0.6F), TextCoding::slots, "de").text, "MAO12");
  EXPECT_EQ(decode(scores_of("MA012", "MAO12", 0.6F), TextCoding::slots, "de").text, "MA012");
}

TEST(PlatePattern, LeavesWhatDoesNotFitUnread) {
  const auto fits = [](std::string_view text, std::string_view pattern) {
    return decode(scores_of(text), TextCoding::slots, pattern).text == text;
  };
  EXPECT_EQ(decode(scores_of("AX123"), TextCoding::slots, "@####").text, "");
  EXPECT_EQ(decode(scores_of("AX123"), TextCoding::slots, "@@##").text, "");
  EXPECT_TRUE(fits("AB234CD", "es|fr"));
  EXPECT_TRUE(fits("2345BCD", "es|fr"));
  EXPECT_FALSE(fits("AB23CDE", "es|fr"));
  EXPECT_TRUE(fits("KC5X", "K[A-C7]#{1,3}?"));
  EXPECT_TRUE(fits("K75552", "K[A-C7]#{1,3}?"));
  EXPECT_FALSE(fits("KD5X", "K[A-C7]#{1,3}?"));
  EXPECT_NO_THROW(PlatePattern("be|br|cz|de|dk|es|fi|fr|gb|it|no|se|sk"));
}

TEST(PlatePattern, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {{"", "empty"},
                                                       {"@@|", "empty"},
                                                       {"xx", "countries are be"},
                                                       {"@@\\d", "made of"},
                                                       {"[AB", "closing ]"},
                                                       {"[]", "no character"},
                                                       {"[Z-A]", "rising"},
                                                       {"#{3,1}", "smaller"},
                                                       {"#{x}", "a count"},
                                                       {"#{2", "closing }"},
                                                       {"#{17}", "at most 16"},
                                                       {"#{0,18446744073709551615}", "at most 16"},
                                                       {"#{0,3}@{0,3}#{0,3}@{0,3}#{0,3}", "256 forms"}};
  for (const auto& [pattern, cause] : cases) EXPECT_ERROR(PlatePattern{pattern}, cause);
}

TEST(PlateVotes, OutvoteASureMisreading) {
  vision::PlateVotes votes;
  EXPECT_EQ(votes.winner().text, "");
  votes.add({"AB128CD", 1}, 1);
  for (const char* text : {"A8123CD", "AB123CD", "AB123GD", "B123CD"}) votes.add({text, 0.5F}, 1);
  EXPECT_EQ(votes.winner().text, "AB123CD");
  EXPECT_FLOAT_EQ(votes.winner().confidence, 0.5F * 1.5F / 3);
  for (int i = 0; i < 1000; ++i) votes.add({"AB123CD", 0.9F}, 1);
  EXPECT_EQ(votes.count("AB123CD"), vision::PlateVotes::kMostReadings - 1);
}

Sighting plate_at(float x, float y, const std::string& text, float confidence = 0.95F) {
  return {{x - 60, y - 14, x + 60, y + 14}, 0.9F, {text, text.empty() ? 0 : confidence}};
}

// Ten frames a second.
class Camera {
 public:
  explicit Camera(const vision::TrackerOptions& options = {}) : tracker_(options) {}

  void show(const std::vector<Sighting>& plates, int frames = 1) {
    for (int i = 0; i < frames; ++i, ++frame_) {
      tracker_.update(
          {frame_, static_cast<double>(frame_) / 10}, {1280, 720}, plates,
          [](const Sighting& plate, vision::Crop& crop) { crop.aim({}, {int(plate.box.y1), 1}); },
          [&](const Vehicle& vehicle) { vehicles.push_back(vehicle); });
    }
  }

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
  vision::Tracker tracker_;
  std::int64_t frame_ = 0;
};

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
  EXPECT_EQ(camera.vehicles.size(), vision::Tracker::kMostTracks);
  for (int i = 0; i < 500; ++i) {
    camera.show({plate_at(600, 400, "K" + std::to_string(10000 + i))}, 3);
    camera.show({}, 17);
  }
  EXPECT_EQ(camera.finish().size(), vision::Tracker::kMostTracks + 500);
  EXPECT_EQ(camera.vehicles.back().number, std::ssize(camera.vehicles));
}

}  // namespace
}  // namespace thimble::testing
