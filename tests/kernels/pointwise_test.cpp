// The kernels that work value by value or move values, and the choice of a kernel set.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <string>

#include "kernels/each_set.h"

namespace thimble::kernels {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// The error is at most roundoffs * kRoundoff * max(|exact value|, floor), so a floor of 0 makes the bound relative.
struct Elementary {
  const char* name;
  Unary unary;
  double (*exact)(double);
  double roundoffs;
  double floor;
  float at_minus_infinity;  // NaN where the definition is infinity times zero.
  float at_infinity;
};

const std::vector<Elementary>& elementary_functions() {
  static const std::vector<Elementary> functions{
      {"copy", {Function::copy}, [](double x) { return x; }, 0, 0, -kInfinity, kInfinity},
      {"affine", {Function::affine, -0.5F, 3}, [](double x) { return 3 - x / 2; }, 1, 0, kInfinity, -kInfinity},
      {"clamp", {Function::clamp, -1, 2}, [](double x) { return std::clamp(x, -1.0, 2.0); }, 0, 0, -1, 2},
      {"leaky_relu",
       {Function::leaky_relu, 0.25F},
       [](double x) { return x < 0 ? x / 4 : x; },
       0,
       0,
       -kInfinity,
       kInfinity},
      {"hard_sigmoid",
       {Function::hard_sigmoid, 0.25F, 0.5F},
       [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); },
       1,
       0,
       0,
       1},
      {"hard_swish",
       {Function::hard_swish},
       [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); },
       3,
       1,
       kNan,
       kInfinity},
      {"sigmoid", {Function::sigmoid}, sigmoid, 8, 0.01, 0, 1},
      {"silu", {Function::silu}, [](double x) { return x * sigmoid(x); }, 10, 0.1, kNan, kInfinity},
      {"exp", {Function::exp}, [](double x) { return std::exp(x); }, 4, 0, 0, kInfinity},
      {"tanh", {Function::tanh}, [](double x) { return std::tanh(x); }, 6, 0, -1, 1},
      {"erf", {Function::erf}, [](double x) { return std::erf(x); }, 4, 1, -1, 1},
      {"gelu",
       {Function::gelu},
       [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; },
       4,
       1,
       kNan,
       kInfinity},
      {"gelu_tanh",
       {Function::gelu_tanh},
       [](double x) { return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)); },
       4,
       1,
       kNan,
       kInfinity}};
  return functions;
}

std::vector<float> apply(const KernelSet& set, const Unary& unary, std::vector<float> values) {
  set.unary(unary, {1, static_cast<int>(values.size())}, {values.data()}, {values.data()});
  return values;
}

bool same(float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }

TEST_P(EachSet, ElementaryFunctionsAreAccurateForEveryExponent) {
  std::vector<float> inputs;
  for (auto bits = std::bit_cast<std::uint32_t>(1e-30F); bits < std::bit_cast<std::uint32_t>(FLT_MAX);
       bits += 200'003) {
    inputs.insert(inputs.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  for (int i = 0; i < 20'000; ++i) inputs.push_back(i % 4 == 0 ? random_.real(-110, 110) : random_.real(-8, 8));
  inputs.insert(inputs.end(), {0, 88.3F, 88.4F, 88.72F, 88.73F, FLT_MAX, -FLT_MAX});
  for (const Elementary& function : elementary_functions()) {
    const std::vector<float> outputs = apply(set_, function.unary, inputs);
    double worst = 0;
    float worst_input = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const double exact = function.exact(inputs[i]);
      // Results too small to be normal floats may be flushed to zero.
      if (exact > FLT_MAX ? outputs[i] == kInfinity : std::abs(outputs[i] - exact) < FLT_MIN) continue;
      const double error = std::abs(outputs[i] - exact) / std::max(std::abs(exact), function.floor) / kRoundoff;
      if (error <= worst) continue;
      worst = std::isnan(error) ? kInfinity : error;
      worst_input = inputs[i];
    }
    EXPECT_LE(worst, function.roundoffs) << function.name << " of " << worst_input;
  }
}

TEST_P(EachSet, ElementaryFunctionsTakeInfinitiesAndPassNanOn) {
  for (const Elementary& function : elementary_functions()) {
    const std::vector<float> outputs = apply(set_, function.unary, {-kInfinity, kInfinity, kNan, -kNan});
    EXPECT_PRED2(same, outputs[0], function.at_minus_infinity) << function.name;
    EXPECT_PRED2(same, outputs[1], function.at_infinity) << function.name;
    EXPECT_TRUE(std::isnan(outputs[2]) && std::isnan(outputs[3])) << function.name;
  }
}

TEST_P(EachSet, AFunctionsValueDoesNotDependOnItsPosition) {
  for (const Elementary& function : elementary_functions()) {
    for (int channels = 1; channels <= kMostChannels; ++channels) {
      const Block block{3, channels};
      const Pixels in = random_pixels(block, random_.between(0, 1), 4);
      const Pixels out(block, random_.between(0, 1));
      set_.unary(function.unary, block, in.source(), out.target());
      const auto alone = [&](int p, int c) { return apply(set_, function.unary, {in.at(p, c)})[0]; };
      ASSERT_TRUE(out.holds(alone, 0)) << function.name;
    }
  }
}

TEST_P(EachSet, QuantizesTiesToEvenAndNeverLeavesItsTable) {
  const std::vector<float> inputs{-0.75, -0.25, 0.25, 0.75, 1.25, 0.26F, 9, -9, kInfinity, -kInfinity, kNan};
  EXPECT_EQ(apply(set_, {Function::quantize, -2, 3, 0.5F}, inputs),
            (std::vector<float>{-1, 0, 0, 1, 1, 0.5, 1.5, -1, 1.5, -1, -1}));
  Guarded<float> table(6);
  for (int i = 0; i < 6; ++i) table[i] = static_cast<float>(10 + i);
  EXPECT_EQ(apply(set_, {Function::look_up, -2, 3, 0.5F, table.data()}, inputs),
            (std::vector<float>{10, 12, 12, 14, 14, 13, 15, 10, 15, 10, 10}));
}

// Each is one correctly rounded operation, so the kernel has to give the same float.
float combine(Binary binary, float x, float y) {
  switch (binary) {
    case Binary::add:
      return x + y;
    case Binary::subtract:
      return x - y;
    case Binary::multiply:
      return x * y;
    case Binary::divide:
      return x / y;
    case Binary::minimum:
      return std::min(x, y);
    case Binary::maximum:
      return std::max(x, y);
    case Binary::prelu:
      return x < 0 ? x * y : x;
  }
  return kNan;
}

// One operand of a binary kernel, in each of the ways that it can be broadcast.
class Operand {
 public:
  static constexpr int kForms = 5;

  Operand(int form, Block block, testing::Random& random)
      : one_pixel_(form == 2 || form == 4),
        one_channel_(form >= 3),
        pixels_({one_pixel_ ? 1 : block.pixels, one_channel_ ? 1 : block.channels}, form == 1 ? 2 : 0) {
    pixels_.randomise(random);
  }

  Source source() const { return {pixels_.source().data, one_pixel_ ? 0 : pixels_.source().stride, one_channel_}; }
  float at(int pixel, int channel) const { return pixels_.at(one_pixel_ ? 0 : pixel, one_channel_ ? 0 : channel); }

 private:
  bool one_pixel_;
  bool one_channel_;
  Pixels pixels_;
};

TEST_P(EachSet, CombinesTwoOperandsHoweverTheyAreBroadcast) {
  for (int channels = 1; channels <= kMostChannels; ++channels) {
    for (int forms = 0; forms < Operand::kForms * Operand::kForms; ++forms) {
      const Block block{3, channels};
      const Operand left(forms / Operand::kForms, block, random_);
      const Operand right(forms % Operand::kForms, block, random_);
      const Pixels out(block, random_.between(0, 1));
      for (const Binary binary : {Binary::add, Binary::subtract, Binary::multiply, Binary::divide, Binary::minimum,
                                  Binary::maximum, Binary::prelu}) {
        set_.binary(binary, block, left.source(), right.source(), out.target());
        ASSERT_TRUE(out.holds([&](int p, int c) { return combine(binary, left.at(p, c), right.at(p, c)); }, 0))
            << "operation " << static_cast<int>(binary) << ", forms " << forms;
      }
    }
  }
}

TEST_P(EachSet, InterpolatesBetweenTwoRows) {
  const std::vector<Between> columns{{0, 1, 0.25F}, {3, 3, 0.5F}, {2, 3, 1}, {1, 2, 0}};
  for (int channels = 1; channels <= kMostChannels; ++channels) {
    const Block block{4, channels};
    const Pixels upper = random_pixels(block, 1);
    const Pixels lower = random_pixels(block, 1);
    const Pixels out(block, 2);
    set_.interpolate(block, upper.source(), lower.source().data, 0.375F, columns.data(), out.target());
    const auto expected = [&](int p, int c) {
      const auto along = [&](const Pixels& row) {
        return std::lerp(double{row.at(columns[p].first, c)}, double{row.at(columns[p].second, c)},
                         double{columns[p].fraction});
      };
      return std::lerp(along(upper), along(lower), 0.375);
    };
    ASSERT_TRUE(out.holds(expected, 6 * kRoundoff));
  }
}

TEST_P(EachSet, FindsExtremesInEveryChannel) {
  for (int channels = 1; channels <= kMostChannels; ++channels) {
    // Pixel p has its largest value in channel p. All are negative, so that a lane of zeros would show.
    const Block block{channels, channels};
    const Pixels in = random_pixels(block, 1);
    for (int i = 0; i < channels * channels; ++i) in.at(i / channels, i % channels) -= i % (channels + 1) == 0 ? 2 : 5;
    const Pixels out({channels, 1}, 0);
    set_.largest(block, in.source(), out.target().data);
    ASSERT_TRUE(out.holds([&](int p, int /*channel*/) { return in.at(p, p); }, 0));

    for (int c = 0; c < channels; ++c) {
      const float lowest = in.at(channels - 1, c) = static_cast<float>(-10 - c);
      float least = -7;
      float most = -100;
      set_.widen_range(block, in.source(), &least, &most);
      ASSERT_EQ(least, lowest);
      float highest = lowest;
      for (int i = 0; i < channels * channels; ++i) highest = std::max(highest, in.at(i / channels, i % channels));
      ASSERT_EQ(most, highest);
    }
    float least = -100;
    float most = 100;
    set_.widen_range(block, in.source(), &least, &most);
    ASSERT_TRUE(least == -100 && most == 100);
  }
}

TEST_P(EachSet, TakesTheMeanUnderASoftmax) {
  for (int channels = 1; channels <= kMostChannels; ++channels) {
    const Block block{3, channels};
    const Pixels in = random_pixels(block, 0, 6);
    for (int c = 0; c < channels; ++c) {
      in.at(0, c) -= 300;
      in.at(1, c) += 300;
    }
    const Pixels out({3, 1}, 0);
    set_.softmax_mean(block, in.source().data, out.target().data);
    const auto expected = [&](int p, int /*channel*/) {
      double total = 0;
      double moment = 0;
      for (int c = 0; c < channels; ++c) {
        total += std::exp(double{in.at(p, c)});
        moment += std::exp(double{in.at(p, c)}) * c;
      }
      return moment / total;
    };
    ASSERT_TRUE(out.holds(expected, 8 * channels * kRoundoff));
    set_.softmax_mean(block, in.source().data, in.target().data);
    ASSERT_TRUE(out.holds([&](int p, int /*channel*/) { return in.source().data[p]; }, 0));
  }
}

TEST_P(EachSet, TakesASoftmaxOfEachPixelAlone) {
  for (int channels = 1; channels <= 2 * kMostChannels; ++channels) {
    const Block block{random_.between(2, 140), channels};
    const Pixels in = random_pixels(block, 0, 6);
    for (int c = 0; c < channels; ++c) in.at(0, c) += 300;
    if (channels > 1) in.at(1, channels - 1) = -kInfinity;
    const Pixels out(block, 0);
    set_.softmax(block, in.source().data, out.target().data);
    const auto expected = [&](int p, int channel) {
      double total = 0;
      for (int c = 0; c < channels; ++c) total += std::exp(double{in.at(p, c)});
      return std::exp(double{in.at(p, channel)}) / total;
    };
    ASSERT_TRUE(out.holds(expected, 16 * kRoundoff));
    for (int p = 0; p < block.pixels; ++p) set_.softmax({1, channels}, &in.at(p), &in.at(p));
    ASSERT_TRUE(out.holds([&](int p, int c) { return in.at(p, c); }, 0));
  }
}

TEST_P(EachSet, PicksChannelsThatRepeatAlternateOrLieAnywhere) {
  for (int trial = 0; trial < 6 * kMostChannels; ++trial) {
    const int channels = 1 + trial / 3;
    const Pixels in = random_pixels({3, channels}, trial % 2);
    const int repeats = random_.between(1, 4);
    const Guarded<int> sources(trial % 3 == 0 ? channels * repeats : channels);
    const int count = static_cast<int>(sources.size());
    for (int c = 0; c < count; ++c) {
      const int kinds[] = {c / repeats, c % 2 * (channels / 2) + c / 2, random_.between(0, channels - 1)};
      sources[c] = kinds[trial % 3];
    }
    const Pixels out({3, count}, random_.between(0, 1));
    set_.pick_channels({3, count}, in.source(), channels, sources.data(), out.target());
    ASSERT_TRUE(out.holds([&](int p, int c) { return in.at(p, sources[c]); }, 0));
  }
}

TEST_P(EachSet, TransposesEveryShape) {
  for (const int pixels : {1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 33}) {
    for (int trial = 0; trial < 2 * kMostChannels; ++trial) {
      const Block block{pixels, 1 + trial / 2};
      const Pixels in = random_pixels(block, random_.between(0, 1));
      const Pixels out({block.channels, pixels}, trial % 2);
      set_.transpose(block, in.source(), out.target());
      ASSERT_TRUE(out.holds([&](int c, int p) { return in.at(p, c); }, 0));
    }
  }
}

TEST_P(EachSet, WidensRgbAndBgr) {
  const Guarded<float> scale = random_.floats(3);
  const Guarded<float> offset = random_.floats(3);
  for (int trial = 0; trial < 2 * kMostChannels; ++trial) {
    const int pixels = 1 + trial / 2;
    const bool swap = trial % 2 == 1;
    const Guarded<std::uint8_t> in(3 * pixels);
    for (std::uint8_t& sample : in) sample = random_.between(0, 255);
    const Pixels out({pixels, 3}, 0);
    set_.widen_rgb(in.data(), pixels, swap, scale.data(), offset.data(), out.target().data);
    const auto expected = [&](int p, int c) { return in[3 * p + (swap ? 2 - c : c)] * double{scale[c]} + offset[c]; };
    ASSERT_TRUE(out.holds(expected, 512 * kRoundoff));
  }
}

// The choice is made once in a process, so each is made in a child. No other test here asks for the default set.
[[noreturn]] void print_choice(const char* target) {
  setenv("THIMBLE_TARGET", target, 1);
  try {
    std::fprintf(stderr, "chose %s.", default_set().name);
  } catch (const Error& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(0);
}

TEST(TargetDeathTest, TheEnvironmentNamesTheSet) {
  const auto exits = ::testing::ExitedWithCode(0);
  const std::string best = supported_sets().front()->name;
  EXPECT_EXIT(print_choice(""), exits, "chose " + best + "\\.");
  EXPECT_EXIT(print_choice("mmx"), exits, "THIMBLE_TARGET is \"mmx\", but this CPU runs only: " + best);
  for (const KernelSet* set : supported_sets()) {
    EXPECT_EXIT(print_choice(set->name), exits, "chose " + std::string(set->name) + "\\.");
  }
}

}  // namespace
}  // namespace thimble::kernels
