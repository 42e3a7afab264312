// Scenes as boxes, with the jitter of a detector. scenes_test.py plays drawn ones to the whole command.
#include "watch/scene/narrator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/format.h"

namespace thimble::watch {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr double kFrameSeconds = 0.1;
constexpr float kAspect = 16.0F / 9;
constexpr unsigned kSeeds = 8;

// A plate `nearness` of the way from far off to the barrier.
Seen plate(const char* text, double nearness, float x = 0.5F) {
  const auto width = static_cast<float>(0.06 * std::pow(2.5, nearness));
  const auto y = static_cast<float>(0.25 + 3 * width);
  return {.box = {x - width / 2, y, x + width / 2, y + width * 0.4F},
          .score = 0.8F,
          .reading = {text, *text == 0 ? 0 : 0.95F}};
}

// On the same vehicle, so many plate widths away.
Seen beside(const Seen& mark, const char* text, float across, float up) {
  const float right = across * mark.box.width();
  const float rise = up * mark.box.width() * kAspect;
  return {{mark.box.x1 + right, mark.box.y1 - rise, mark.box.x2 + right, mark.box.y2 - rise},
          0.5F,
          0,
          -1,
          {text, *text == 0 ? 0 : 0.9F}};
}

class Stage {
 public:
  explicit Stage(unsigned seed, Layout layout = {}, NarratorOptions options = {})
      : random_(seed),
        narrator_(options, std::move(layout),
                  {.tell =
                       [this](const Event& event, const Subject&) {
                         std::string line = format("{} {}", event.name(), event.text.value_or("thing"));
                         for (const std::string& place : {event.zone, event.line, event.side})
                           line += place.empty() ? "" : " " + place;
                         told.push_back(line);
                         times.push_back(seconds_);
                       },
                   .is_listed = [](const std::string& text) { return text == "AB123CD"; },
                   .take_pictures = [](const vision::Box&) { return nullptr; }}) {}

  // `scene` gets how far through it is, from 0 to 1.
  void play(double seconds, const std::function<std::vector<Seen>(double)>& scene) {
    const int frames = static_cast<int>(seconds / kFrameSeconds);
    for (int frame = 1; frame <= frames; ++frame) {
      std::vector<Seen> seen = scene(1.0 * frame / frames);
      for (Seen& each : seen) {
        std::uniform_real_distribution<float> jitter(-0.06F * each.box.height(), 0.06F * each.box.height());
        each.box = {each.box.x1 + jitter(random_), each.box.y1 + jitter(random_), each.box.x2 + jitter(random_),
                    each.box.y2 + jitter(random_)};
      }
      narrator_.add(seen, seconds_ += kFrameSeconds, kAspect);
    }
  }
  void drive(const char* text, double seconds, double from, double to) {
    play(seconds, [&](double part) { return std::vector{plate(text, std::lerp(from, to, part))}; });
  }
  void wait(double seconds) {
    play(seconds, [](double) { return std::vector<Seen>(); });
  }
  Narrator& narrator() { return narrator_; }

  std::vector<std::string> told;
  std::vector<double> times;

 private:
  std::mt19937 random_;
  double seconds_ = 0;
  Narrator narrator_;
};

void for_each_seed(const std::function<void(Stage&)>& body, const Layout& layout = {},
                   const NarratorOptions& options = {}) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Stage stage(seed, layout, options);
    body(stage);
  }
}

TEST(Narrator, AnApproachArrivesOnceWithinASecondAndThenSettles) {
  for_each_seed([](Stage& stage) {
    stage.drive("AB123CD", 3, 0, 1);
    stage.drive("AB123CD", 60, 1, 1);
    EXPECT_THAT(stage.told, ElementsAre("arrived AB123CD"));
    EXPECT_LE(stage.times.at(0), 1);
    EXPECT_FALSE(stage.narrator().is_unsettled());
  });
}

TEST(Narrator, AParkedPlateThatALorryCoversAndUncoversBitByBitIsPresentOnce) {
  for_each_seed([](Stage& stage) {
    const auto showing = [](double part) {
      Seen seen = plate(part > 0.9 ? "AB123CD" : part > 0.7 ? "AB123" : "", 1);
      seen.box.x2 = seen.box.x1 + seen.box.width() * static_cast<float>(part);
      return part > 0.3 ? std::vector{seen} : std::vector<Seen>();
    };
    for (int lorry = 0; lorry < 3; ++lorry) {
      stage.drive("AB123CD", 5, 1, 1);
      stage.play(1, [&](double part) { return showing(1 - part); });
      stage.wait(30);
      stage.play(1, showing);
    }
    stage.drive("AB123CD", 3, 1, 0);
    EXPECT_THAT(stage.told, ElementsAre("present AB123CD", "leaving AB123CD"));
  });
}

TEST(Narrator, ACarThatBacksOffArrivesAgainAndOneThatIsBrieflyHiddenDoesNot) {
  for_each_seed([](Stage& stage) {
    stage.drive("AB123CD", 1, 0, 0.4);
    stage.wait(1);
    stage.drive("AB123CD", 1, 0.7, 1);
    stage.drive("AB123CD", 3, 1, 0.4);
    stage.drive("AB123CD", 3, 0.4, 1);
    EXPECT_THAT(stage.told, ElementsAre("arrived AB123CD", "leaving AB123CD", "arrived AB123CD"));
  });
}

TEST(Narrator, AnUnreadCarArrivesWhileItWaitsAndAgainOnceItIsRead) {
  for_each_seed([](Stage& stage) {
    stage.drive("", 2, 0, 1);
    stage.drive("", 3, 1, 1);
    EXPECT_THAT(stage.told, ElementsAre("arrived "));
    stage.drive("AB123CD", 2, 1, 1);
    EXPECT_THAT(stage.told, ElementsAre("arrived ", "arrived AB123CD"));
  });
}

TEST(Narrator, ACarThatIsFirstReadLongAfterItParkedDoesNotArriveThen) {
  for_each_seed([](Stage& stage) {
    stage.drive("", 2, 0, 1);
    stage.drive("", 70, 1, 1);
    stage.drive("AB123CD", 5, 1, 1);
    EXPECT_THAT(stage.told, ElementsAre("arrived "));
  });
}

TEST(Narrator, TheNextCarGetsNothingFromTheOneBeforeIt) {
  for_each_seed([](Stage& stage) {
    stage.drive("AB123CD", 2, 0, 1);
    stage.drive("AB123CD", 2, 1, 0);
    stage.drive("", 2, 0, 1);
    stage.drive("", 3, 1, 1);
    EXPECT_THAT(stage.told, ElementsAre("arrived AB123CD", "leaving AB123CD", "arrived "));
  });
}

TEST(Narrator, LetteringAndAMirrorAreNoSecondVehicle) {
  for_each_seed([](Stage& stage) {
    const auto van = [](double nearness, bool shows_plate) {
      const Seen own = plate("AB123CD", nearness);
      std::vector marks{beside(own, "TAXI24", 0, 1.2F), beside(own, "", 1.8F, 1)};
      if (shows_plate) marks.insert(marks.begin(), own);
      return marks;
    };
    stage.play(3, [&](double part) { return van(part, true); });
    stage.play(4, [&](double) { return van(1, true); });
    stage.play(5, [&](double part) { return van(1 + part / 4, false); });
    stage.wait(5);
    EXPECT_THAT(stage.told, ElementsAre("arrived AB123CD"));
  });
}

TEST(Narrator, ACarThatQueuesBehindAnotherIsOneOfItsOwn) {
  for_each_seed([](Stage& stage) {
    stage.drive("AB123CD", 2, 0, 1);
    stage.play(3, [](double part) { return std::vector{plate("AB123CD", 1), plate("XY987ZW", part * 0.6, 0.62F)}; });
    stage.play(3, [](double part) { return std::vector{plate("XY987ZW", 0.6 + part * 0.4, 0.62F)}; });
    EXPECT_THAT(stage.told, ElementsAre("arrived AB123CD", "arrived XY987ZW"));
  });
}

TEST(Narrator, OnlyWhatIsInAZoneAndUnmaskedArrives) {
  const Layout layout{.zones = {{"lane", {{{0, 0.6F}, {0.6F, 0.6F}, {0.6F, 1}, {0, 1}}}, 4}},
                      .masks = {{{{0, 0}, {0.2F, 0}, {0.2F, 1}, {0, 1}}}}};
  for_each_seed(
      [](Stage& stage) {
        for (const float x : {0.1F, 0.85F})
          stage.play(3, [&](double part) { return std::vector{plate("XY987ZW", part, x)}; });
        stage.wait(4);
        EXPECT_THAT(stage.told, IsEmpty());
        stage.drive("AB123CD", 3, 0, 1);
        stage.drive("AB123CD", 6, 1, 1);
        stage.drive("AB123CD", 3, 1, 0);
        EXPECT_THAT(stage.told, ElementsAre("entered AB123CD lane", "arrived AB123CD lane", "waiting AB123CD lane",
                                            "leaving AB123CD lane", "exited AB123CD lane"));
      },
      layout);
}

TEST(Narrator, AnUnreadMarkThatHasNeverMovedDoesNotWait) {
  for_each_seed(
      [](Stage& stage) {
        stage.drive("", 10, 1, 1);
        EXPECT_THAT(stage.told, IsEmpty());
      },
      {.zones = {{"lane", {{{0, 0}, {1, 0}, {1, 1}, {0, 1}}}, 4}}});
}

TEST(Narrator, AnApproachCanGoAnyWay) {
  const auto across = [](double part) {
    return std::vector{plate("AB123CD", 1, 0.2F + 0.6F * static_cast<float>(part))};
  };
  for (const auto& [approach, event] :
       {std::pair{Approach::right, "arrived AB123CD"}, {Approach::left, "leaving AB123CD"}}) {
    Stage stage(0, {.approach = approach});
    stage.play(3, across);
    EXPECT_THAT(stage.told, ElementsAre(event));
  }
  Stage passing(0);
  passing.play(3, across);
  passing.wait(5);
  EXPECT_THAT(passing.told, IsEmpty());
}

TEST(Narrator, ObjectsCrossLinesOnlyBetweenTheirEndsAndNotByStandingOnThem) {
  const auto person = [](double x, float y, int track) {
    return std::vector{
        Seen{{static_cast<float>(x) - 0.03F, y - 0.2F, static_cast<float>(x) + 0.03F, y}, 0.8F, 0, track}};
  };
  for_each_seed(
      [&](Stage& stage) {
        stage.play(2, [&](double part) { return person(0.2 + 0.3 * part, 0.8F, 1); });
        stage.play(10, [&](double) { return person(0.5, 0.8F, 1); });
        stage.play(2, [&](double part) { return person(0.5 + 0.3 * part, 0.8F, 1); });
        stage.play(2, [&](double part) { return person(0.8 - 0.6 * part, 0.8F, 1); });
        stage.play(2, [&](double part) { return person(0.2 + 0.6 * part, 0.3F, 2); });
        EXPECT_THAT(stage.told, ElementsAre("crossed thing door left", "crossed thing door right"));
      },
      {.lines = {{"door", {0.5F, 0.5F}, {0.5F, 1}}}}, {.reads_plates = false});
}

TEST(Narrator, AnObjectThatWasThereOrIsSeenAgainHasNotEntered) {
  const auto car = [](float x, int track) { return Seen{{x, 0.4F, x + 0.2F, 0.7F}, 0.8F, 2, track}; };
  for_each_seed(
      [&](Stage& stage) {
        stage.play(4, [&](double) { return std::vector{car(0.1F, 1)}; });
        stage.wait(30);
        stage.narrator().interrupt(false);
        stage.play(4, [&](double) { return std::vector{car(0.1F, 2)}; });
        stage.play(
            2, [&](double part) { return std::vector{car(0.1F, 2), car(0.4F + 0.3F * static_cast<float>(part), 3)}; });
        stage.play(4, [&](double) { return std::vector{car(0.1F, 2)}; });
        EXPECT_THAT(stage.told, ElementsAre("present thing", "entered thing", "exited thing"));
      },
      {}, {.reads_plates = false});
}

}  // namespace
}  // namespace thimble::watch
