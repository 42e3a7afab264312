#include "streams/motion_gate.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "support/errors.h"

namespace thimble::streams {
namespace {

constexpr int kWidth = 256;
constexpr int kHeight = 192;
constexpr int kRate = 10;
constexpr MotionOptions kChangesOnly{.heartbeat_seconds = 1000, .hold_seconds = 0};

struct Yard {
  void fill(float left, float top, float width, float height, const std::function<float(float)>& shade) {
    for (int y = std::max(static_cast<int>(top), 0); y < std::min(static_cast<int>(top + height), kHeight); ++y) {
      for (int x = std::max(static_cast<int>(left), 0); x < std::min(static_cast<int>(left + width), kWidth); ++x)
        levels[y * kWidth + x] = shade(levels[y * kWidth + x]);
    }
  }

  // Of one shade, which is `contrast` above the ground's mean.
  void vehicle(float left, float top, float width, float height, float contrast) {
    fill(left, top, width, height, [=](float) { return 110 + contrast; });
  }

  // Each digit is a pattern of its own, in white on the scene.
  void digit(int place, int value) {
    const unsigned strokes = (static_cast<unsigned>(value) + 1) * 0x9E37U >> 3;
    for (int stroke = 0; stroke < 8; ++stroke) {
      const int left = 200 - 13 * place + 5 * (stroke % 2);
      const int top = 10 + 4 * (stroke / 2);
      if ((strokes >> stroke & 1) != 0) fill(left, top, 5, 4, [](float) { return 235.0F; });
    }
  }

  std::vector<float> levels;
  float noise = 4;
};

using Scene = std::function<void(Yard&, float seconds)>;

// Paving, with a dark wall and a bright sign.
const Yard& empty_yard() {
  static const Yard yard = [] {
    Yard made{std::vector<float>(std::size_t{kWidth} * kHeight)};
    for (int y = 0; y < kHeight; ++y) {
      for (int x = 0; x < kWidth; ++x) made.levels[y * kWidth + x] = 110 + 4 * std::sin(x / 9.0F) * std::cos(y / 7.0F);
    }
    made.fill(0, 0, 70, 60, [](float level) { return level - 65; });
    made.fill(205, 45, 30, 20, [](float level) { return level + 60; });
    return made;
  }();
  return yard;
}

video::Frame frame_of(const std::vector<std::uint8_t>& samples, double seconds) {
  video::Frame frame;
  frame.stored_size = {kWidth, kHeight};
  frame.channels[0] = {samples.data(), kWidth, 1};
  frame.seconds = seconds;
  return frame;
}

// The times at which the gate opens, but for the first frame.
std::vector<float> looks(const Scene& scene, float length_seconds, MotionGate gate = MotionGate(kChangesOnly)) {
  std::mt19937 random(1);
  std::vector<float> noise(std::size_t{2} * kWidth * kHeight);
  std::ranges::generate(noise, [&, normal = std::normal_distribution<float>()]() mutable { return normal(random); });
  std::vector<std::uint8_t> samples(noise.size() / 2);
  std::vector<float> times;
  for (int number = 0; number < length_seconds * kRate; ++number) {
    const float seconds = static_cast<float>(number) / kRate;
    Yard yard = empty_yard();
    scene(yard, seconds);
    const float* grain = noise.data() + random() % samples.size();
    const float* level = yard.levels.data();
    for (std::uint8_t *at = samples.data(), *end = at + samples.size(); at < end; ++at) {
      const float value = *level++ + yard.noise * *grain++;
      *at = static_cast<std::uint8_t>(value < 0 ? 0 : (value > 255 ? 255 : value));
    }
    const bool wants = gate.wants(frame_of(samples, seconds), false);
    EXPECT_TRUE(wants || number > 0);
    if (wants && number > 0) times.push_back(seconds);
  }
  return times;
}

float first_after(const std::vector<float>& times, float seconds) {
  const auto first = std::ranges::lower_bound(times, seconds);
  return first != times.end() ? *first : INFINITY;
}

void show_clock(Yard& yard, int count) {
  for (int place = 0; place < 4; ++place, count /= 10) yard.digit(place, count % 10);
}

TEST(MotionGate, NoiseIsNoChange) {
  for (const float noise : {0.0F, 4.0F, 16.0F})
    EXPECT_EQ(looks([&](Yard& yard, float) { yard.noise = noise; }, 6), std::vector<float>{}) << noise;
}

TEST(MotionGate, NorIsThePulseOfAKeyFrame) {
  const auto scene = [](Yard& yard, float seconds) {
    yard.noise = 0;
    std::mt19937 random(static_cast<int>(seconds));
    for (int block = 0; block < kWidth * kHeight / 64; ++block) {
      const float error = static_cast<float>(random() % 5) - 2;
      const int row = block / (kWidth / 8);
      yard.fill(block % (kWidth / 8) * 8, row * 8, 8, 8, [=](float level) { return level + error; });
    }
  };
  EXPECT_EQ(looks(scene, 5), std::vector<float>{});
}

TEST(MotionGate, NorIsLight) {
  const std::function<float(float, float, float)> lights[] = {
      [](float level, float, float seconds) { return level * (1 - seconds / 12); },
      [](float level, float, float seconds) {
        return seconds < 2 ? level : (seconds < 4 ? level * 1.3F : level * 0.7F);
      },
      [](float level, float, float seconds) { return seconds < 2 ? level : level + 25; },
      [](float level, float, float seconds) { return seconds < 2 ? level : 255 * std::pow(level / 255, 0.8F); },
      [](float level, float x, float seconds) {
        return level * (0.85F + 0.15F * std::tanh((x + 150 - 90 * seconds) / 70));
      }};
  for (const auto& light : lights) {
    const auto scene = [&](Yard& yard, float seconds) {
      for (int i = 0; i < kWidth * kHeight; ++i) yard.levels[i] = light(yard.levels[i], i % kWidth, seconds);
    };
    EXPECT_EQ(looks(scene, 6), std::vector<float>{}) << &light - lights;
  }
}

TEST(MotionGate, AClockIsLearntInSecondsAndHidesNoVehicle) {
  for (const float ticks_per_second : {1.0F, 1.0F * kRate}) {
    // The vehicle is as tall as the digits, and drives along their line.
    const auto scene = [&](Yard& yard, float seconds) {
      if (seconds >= 14) yard.vehicle(150 + 20 * (14 - seconds), 10, 20, 14, 40);
      show_clock(yard, static_cast<int>(std::lround(seconds * ticks_per_second)) + 90);
    };
    const float first = first_after(looks(scene, 16), 5);
    EXPECT_GE(first, 14) << ticks_per_second;
    EXPECT_LE(first, 14.6) << ticks_per_second;
  }
}

TEST(MotionGate, AVehicleIsSeenAsItEnters) {
  struct Kind {
    float width, height, contrast;
  };
  for (const auto [width, height, contrast] : {Kind{80, 50, 80}, {80, 50, -10}, {12, 8, 25}, {400, 190, 12}}) {
    const auto scene = [&](Yard& yard, float seconds) {
      yard.vehicle(40 * (seconds - 2) - width, 101, width, height, contrast);
    };
    const std::vector<float> times = looks(scene, 4);
    EXPECT_GT(first_after(times, 0), 2) << width << " " << contrast;
    EXPECT_LE(first_after(times, 0), 2.31) << width << " " << contrast;
    EXPECT_GE(times.size(), 6U) << width << " " << contrast;
  }
}

TEST(MotionGate, OneThatCreepsIsSeenAgainAndAgain) {
  const auto scene = [](Yard& yard, float seconds) { yard.vehicle(40 + 2 * seconds, 100, 60, 40, 20); };
  const std::vector<float> times = looks(scene, 12);
  for (float from = 0; from < 9; ++from) EXPECT_LE(first_after(times, from), from + 3);
}

TEST(MotionGate, OneThatStandsIsStillUntilItMovesOff) {
  const auto scene = [](Yard& yard, float seconds) {
    yard.vehicle(40 + 30 * (std::min(seconds, 2.0F) + std::max(seconds - 8, 0.0F)), 100, 30, 20, 25);
  };
  const float first = first_after(looks(scene, 9), 2.5);
  EXPECT_GT(first, 8);
  EXPECT_LE(first, 8.21);
}

TEST(MotionGate, DenseDistantTrafficIsNoClock) {
  const auto scene = [](Yard& yard, float seconds) {
    for (int car = -20; car < 8; ++car) yard.vehicle(40 * (seconds + car), 96, 16, 8, 60);
  };
  const std::vector<float> times = looks(scene, 10);
  for (float from = 0; from < 9; ++from) EXPECT_LE(first_after(times, from), from + 0.5);
}

TEST(MotionGate, ItOpensForTheHoldTheHeartbeatAndWhatIsUnsettled) {
  const auto scene = [](Yard& yard, float seconds) {
    if (seconds >= 3) yard.vehicle(100, 100, 40, 40, 60);
  };
  EXPECT_EQ(looks(scene, 6, MotionGate({.heartbeat_seconds = 1.95, .hold_seconds = 0.25})),
            (std::vector<float>{2, 3, 3.1F, 3.2F, 5.2F}));

  const std::vector<std::uint8_t> grey(std::size_t{kWidth} * kHeight, 100);
  MotionGate gate({});
  EXPECT_TRUE(gate.wants(frame_of(grey, 0), false));
  EXPECT_FALSE(gate.wants(frame_of(grey, 0.1), false));
  EXPECT_TRUE(gate.wants(frame_of(grey, 0.2), true));
  for (const vision::Size size : {vision::Size{100, 60}, {1, 1}, {7, 100}, {200, 3}}) {
    video::Frame other = frame_of(grey, 0.3);
    other.stored_size = size;
    EXPECT_TRUE(gate.wants(other, false));
    EXPECT_FALSE(gate.wants(other, false));
  }
}

TEST(MotionGate, SensitivitySetsTheFaintestChange) {
  const auto scene = [](Yard& yard, float seconds) {
    if (seconds >= 1) yard.fill(96, 96, 16, 16, [](float level) { return level + 5.5F; });
  };
  const auto with = [&](float sensitivity) { return looks(scene, 1.1F, MotionGate({sensitivity, 1000, 0})).size(); };
  EXPECT_EQ(with(0), 0U);
  EXPECT_EQ(with(0.75F), 1U);
  EXPECT_ERROR(MotionGate({.sensitivity = 2}), "must be from 0 to 1");
  EXPECT_ERROR(MotionGate({.heartbeat_seconds = NAN}), "the heartbeat must be");
}

// The stored frame changes in its top left corner, and only one quarter of the upright one is watched.
TEST(MotionGate, ItWatchesTheUprightPlaceInEveryLayout) {
  struct Layout {
    int step_bytes, bits, low_bits;
    video::Colours colours = video::Colours::bt601;
  };
  for (const Layout layout :
       {Layout{1, 8, 0}, {2, 8, 0}, {2, 10, 0}, {2, 10, 6}, {2, 16, 0}, {3, 8, 0, video::Colours::rgb}}) {
    const auto samples_of = [&](int corner_level) {
      std::vector<std::uint8_t> bytes(std::size_t{kWidth} * kHeight * layout.step_bytes);
      for (int i = 0; i < kWidth * kHeight; ++i) {
        const int level = i % kWidth < 40 && i / kWidth < 40 ? corner_level : 100;
        const int word = level << (layout.bits - 8 + layout.low_bits);
        for (int byte = 0; byte < layout.step_bytes; ++byte)
          bytes[i * layout.step_bytes + byte] = static_cast<std::uint8_t>(layout.bits > 8 ? word >> (8 * byte) : word);
      }
      return bytes;
    };
    const std::vector<std::uint8_t> frames[] = {samples_of(100), samples_of(102), samples_of(130)};
    for (int turn = 0; turn < 8; ++turn) {
      const media::Orientation orientation{(turn & 1) != 0, (turn & 2) != 0, (turn & 4) != 0};
      const bool is_right = orientation.transposes ? orientation.reverses_rows : orientation.reverses_columns;
      const bool is_low = orientation.transposes ? orientation.reverses_columns : orientation.reverses_rows;
      MotionGate gate(kChangesOnly, [](float x, float y) { return x > 0.5F && y < 0.5F; });
      for (int number = 0; number < 3; ++number) {
        video::Frame frame = frame_of(frames[number], number);
        for (int c = 0; c < 3; ++c)
          frame.channels[c] = {frames[number].data() + c, std::ptrdiff_t{kWidth} * layout.step_bytes,
                               layout.step_bytes};
        frame.bits = layout.bits;
        frame.low_bits = layout.low_bits;
        frame.colours = layout.colours;
        frame.orientation = orientation;
        EXPECT_EQ(gate.wants(frame, false), number == 0 || (number == 2 && is_right && !is_low))
            << layout.step_bytes << " bytes, " << layout.bits << " bits, turn " << turn << ", frame " << number;
      }
    }
  }
}

}  // namespace
}  // namespace thimble::streams
