// The kernels for narrow rows and weights, against their definitions.
#include "kernels/narrow.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <string>

#include "base/arithmetic.h"
#include "base/float16.h"
#include "conv/narrow_weights.h"
#include "kernels/each_set.h"
#include "support/emulated_sets.h"

namespace thimble::kernels {
namespace {

using conv::Encoding;

std::uint16_t to_half(float value, Encoding encoding = conv::kHalfEncoding) {
  return encoding == Encoding::float16 ? float_to_float16(value) : float_to_bfloat16(value);
}

float from_half(std::uint16_t bits, Encoding encoding = conv::kHalfEncoding) {
  return encoding == Encoding::float16 ? float16_to_float(bits) : bfloat16_to_float(bits);
}

constexpr double kHalfRoundoff = kHalfStorage == Storage::float16 ? 0x1p-11 : 0x1p-8;

// A block of filters, each [input][tap], with the values that it stands for.
struct Weights {
  template <class Pick>
  Weights(const conv::Filters& filters, Encoding encoding, const Pick& pick)
      : panels(filters, encoding), block(panels.bytes()) {
    for (int output = 0; output < filters.outputs; ++output) {
      std::vector<std::byte> stored;
      for (std::size_t i = 0; i < filters.floats_each(); ++i) {
        const float value = pick();
        const std::uint16_t bits = conv::is_8_bit(encoding) ? static_cast<int>(value) & 255 : to_half(value, encoding);
        values.push_back(conv::is_8_bit(encoding) ? value : from_half(bits, encoding));
        stored.push_back(static_cast<std::byte>(bits));
        if (!conv::is_8_bit(encoding)) stored.push_back(static_cast<std::byte>(bits >> 8));
      }
      panels.write_filter(output, stored.data(), block.data());
    }
    if (conv::is_8_bit(encoding)) panels.complete(block.data());
  }

  conv::NarrowPanels panels;
  Guarded<std::byte> block;
  std::vector<float> values;
};

// Narrow pixels with a gap between them, and a guard page right after the last one.
class NarrowRow {
 public:
  NarrowRow(Block block, bool is_bytes, testing::Random& random)
      : value_bytes_(is_bytes ? 1 : 2),
        stride_((block.channels + kGap) * value_bytes_),
        bytes_(block.pixels * stride_ - kGap * value_bytes_),
        pixels{bytes_.data(), stride_, is_bytes, is_bytes ? random.real(0.02F, 0.05F) : 1,
               is_bytes ? random.between(0, 255) : 0} {
    for (std::size_t at = 0; at < bytes_.size(); at += value_bytes_) {
      const std::uint16_t bits = is_bytes ? random.between(0, 255) : to_half(random.real(-4, 4));
      std::memcpy(&bytes_[at], &bits, value_bytes_);
    }
    first_.assign(bytes_.begin(), bytes_.end());
  }

  NarrowSource source() const { return {pixels.data, stride_, pixels.is_bytes, pixels.scale, pixels.zero_point}; }

  int stored(int pixel, int channel) const {
    std::uint16_t bits = 0;
    std::memcpy(&bits, &bytes_[pixel * stride_ + channel * value_bytes_], value_bytes_);
    return bits;
  }

  float real(int pixel, int channel) const {
    const int bits = stored(pixel, channel);
    return pixels.is_bytes ? static_cast<float>(bits - pixels.zero_point) * pixels.scale : from_half(bits);
  }

  bool kept_its_gaps() const {
    for (std::ptrdiff_t at = 0; at < std::ssize(bytes_); ++at) {
      if (at % stride_ >= stride_ - kGap * value_bytes_ && bytes_[at] != first_[at]) return false;
    }
    return true;
  }

 private:
  static constexpr int kGap = 3;

  std::ptrdiff_t value_bytes_;
  std::ptrdiff_t stride_;
  Guarded<std::byte> bytes_;
  std::vector<std::byte> first_;

 public:
  NarrowTarget pixels;
};

class Narrow : public EachSet {
 protected:
  // Multiplies `pixels` pixels, cut into random runs, and calls check(sum as stored, exact sum, sum of magnitudes).
  template <class Input, class Check>
  void multiply(const DotKernel& kernel, const Weights& weights, int pixels, int zero_point, const Input& input,
                const Check& check) {
    const conv::Filters& filters = weights.panels.filters();
    const bool is_bytes = conv::is_8_bit(weights.panels.encoding());
    const int steps = weights.panels.steps();
    std::vector<int> lengths;
    for (int left = steps; left > 0; left -= lengths.back())
      lengths.push_back(std::min(left, random_.between(1, 1 + steps / 2)));

    const Guarded<float> words(static_cast<std::size_t>(pixels) * steps);
    std::vector<float> values;
    for (std::size_t i = 0; i < static_cast<std::size_t>(pixels) * filters.inputs; ++i) {
      const float value = input();
      const std::uint16_t bits = is_bytes ? static_cast<std::uint16_t>(value) : to_half(value);
      values.push_back(is_bytes ? value - static_cast<float>(zero_point) : from_half(bits));
      std::memcpy(reinterpret_cast<std::byte*>(words.data()) + i * (is_bytes ? 1 : 2), &bits, is_bytes ? 1 : 2);
    }

    // Whole tiles are one Tile with repeats, and what is left is another.
    const int tile = kernel.tile_pixels;
    std::vector<const float*> pointers[2];
    const std::vector<std::ptrdiff_t> advances(lengths.size(), std::ptrdiff_t{tile} * steps);
    std::vector<Tile> tiles;
    for (const auto& [first, count, repeats] :
         {std::tuple(0, tile, pixels / tile), {pixels / tile * tile, pixels % tile, 1}}) {
      if (count * repeats == 0) continue;
      std::vector<const float*>& inputs = pointers[tiles.size()];
      for (int start = 0; const int length : lengths) {
        for (int p = 0; p < tile; ++p) inputs.push_back(&words[(first + std::min(p, count - 1)) * steps + start]);
        start += length;
      }
      tiles.push_back(
          {inputs.data(), lengths.data(), static_cast<int>(lengths.size()), count, nullptr, repeats, advances.data()});
    }

    const Guarded<float> sums(static_cast<std::size_t>(round_up(pixels, tile)) * filters.outputs);
    kernel.multiply(tiles.data(), static_cast<int>(tiles.size()),
                    {weights.block.data(), static_cast<std::ptrdiff_t>(weights.panels.panel_bytes()), steps,
                     filters.outputs / kPanel, zero_point},
                    {sums.data(), filters.outputs});
    for (int p = 0; p < pixels; ++p) {
      for (int c = 0; c < filters.outputs; ++c) {
        double exact = 0;
        double magnitude = 0;
        for (int i = 0; i < filters.inputs; ++i) {
          const double product = 1.0 * values[p * filters.inputs + i] * weights.values[c * filters.inputs + i];
          exact += product;
          magnitude += std::abs(product);
        }
        ASSERT_TRUE(check(sums[p * filters.outputs + c], exact, magnitude))
            << "pixel " << p << " of " << pixels << ", channel " << c << ", " << steps << " steps: not " << exact;
      }
    }
  }

  const NarrowKernels& kernels_ = *set_.narrow;
};

// The largest inputs under the largest weights are what would saturate 16 bits.
TEST_P(Narrow, BytesSumExactlyWhateverTheWeights) {
  const DotKernel& kernel = *set_.byte_dot;
  for (int pixels = 1; pixels <= 2 * kernel.tile_pixels + 1; ++pixels) {
    for (const int most : {32, 33, 64, 65, 128}) {
      const int rarity = random_.between(0, 1) * 40;
      const auto weight = [&] {
        if (random_.between(0, rarity) > 0) return static_cast<float>(random_.between(-20, 20));
        return static_cast<float>(random_.between(0, 1) == 0 ? -most : std::min(most, 127));
      };
      const conv::Filters filters{kPanel * random_.between(1, kernel.tile_panels),
                                  kWordBytes * random_.between(1, pixels == 2 ? 150 : 14)};
      const int usual = random_.between(0, 1) * 255;
      multiply(
          kernel, Weights(filters, Encoding::int8, weight), pixels, random_.between(0, 255),
          [&] { return static_cast<float>(random_.between(0, 3) > 0 ? usual : random_.between(0, 255)); },
          [](float sum, double exact, double /*magnitude*/) { return std::bit_cast<std::int32_t>(sum) == exact; });
    }
  }
}

TEST_P(Narrow, HalvesSumToWithinTheirRounding) {
  const DotKernel* kernel = set_.half_dot;
  if (kernel == nullptr) return SUCCEED() << "this set has no 16-bit arithmetic";
  const auto value = [&] { return random_.real(0, 1); };
  for (int pixels = 1; pixels <= 2 * kernel->tile_pixels + 1; ++pixels) {
    // The longest would lose a twentieth if it were all summed in float16.
    const int steps = pixels == 1 ? 4000 : random_.between(1, 80);
    const conv::Filters filters{kPanel * random_.between(1, kernel->tile_panels), 2 * steps};
    multiply(*kernel, Weights(filters, conv::kHalfEncoding, value), pixels, 0, value,
             [](float sum, double exact, double magnitude) {
               return std::abs(sum - exact) <= magnitude * (kHalfStorage == Storage::float16 ? 4e-3 : 1e-5);
             });
  }
}

TEST_P(Narrow, FinishesToWithinOneRounding) {
  std::uint8_t reversed[256];
  std::iota(std::rbegin(reversed), std::rend(reversed), 0);
  for (int trial = 0; trial < 600; ++trial) {
    const Block block{random_.between(1, 11), random_.between(1, kMostChannels)};
    const bool is_bytes = trial % 3 != 0;
    const NarrowRow out(block, is_bytes, random_);
    const NarrowRow residual(block, is_bytes, random_);
    const std::size_t padded = round_up(block.channels, kPanel);
    const Guarded<float> scales = random_.floats(padded, 0.001F, 0.01F);
    const Guarded<float> bias = random_.floats(padded);
    const Guarded<float> factors = random_.floats(padded, 0.5F, 2);
    Finish finish{{trial % 2 == 0, scales.data(), bias.data()}, static_cast<Activation>(random_.between(0, 2))};
    if (random_.between(0, 1) == 0) finish.slope = 0.1F;
    if (const Clamp* clamp = random_clamp()) finish.clamp = *clamp;
    if (random_.between(0, 1) == 0) finish.factors = factors.data();
    if (random_.between(0, 1) == 0) finish.residual = residual.source();
    if (random_.between(0, 1) == 0) finish.levels = {3, 250, random_.between(0, 1) == 0 ? reversed : nullptr};

    Pixels sums(block, 2);
    std::vector<int> levels;
    for (int i = 0; i < block.pixels * block.channels; ++i) {
      levels.push_back(random_.between(-1000, 1000) * (random_.between(0, 30) == 0 ? (is_bytes ? 2'000'000 : 100) : 1));
      sums.at(i / block.channels, i % block.channels) =
          finish.scaling.takes_integers ? std::bit_cast<float>(levels.back()) : static_cast<float>(levels.back());
    }
    kernels_.finish(finish, block, sums.source(), out.pixels);

    ASSERT_TRUE(out.kept_its_gaps());
    for (int i = 0; i < block.pixels * block.channels; ++i) {
      const int p = i / block.channels;
      const int c = i % block.channels;
      double x = 1.0 * levels[i] * scales[c] + bias[c];
      if (finish.activation == Activation::linear) x = clamped(std::max(x, finish.slope * x), &finish.clamp);
      if (finish.activation == Activation::silu) x /= 1 + std::exp(-x);
      if (finish.activation == Activation::hard_swish) x *= std::clamp(x / 6 + 0.5, 0.0, 1.0);
      if (finish.factors != nullptr) x *= factors[c];
      const double error = std::abs(x) * (finish.activation == Activation::silu ? 5e-4 : 1e-6) + 1e-5;
      if (finish.residual.data != nullptr) x += residual.real(p, c);
      if (!is_bytes) {
        ASSERT_NEAR(out.real(p, c), x, error + std::abs(x) * kHalfRoundoff) << trial;
        continue;
      }
      const double level =
          std::clamp<double>(x / out.pixels.scale + out.pixels.zero_point, finish.levels.lowest, finish.levels.highest);
      const int found = finish.levels.table != nullptr ? 255 - out.stored(p, c) : out.stored(p, c);
      ASSERT_NEAR(found, level, 0.5 + std::min(error / out.pixels.scale, 0.49)) << trial;
    }
  }
}

TEST_P(Narrow, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  const float values[] = {-1.5F, -0.5F, 0.5F, 1.5F, 2.5F, 1e30F, -1e30F, kInfinity, -kInfinity};
  for (const float scale : {1.0F, 3.0F, 0.375F}) {
    float scaled[std::size(values)];
    std::ranges::transform(values, scaled, [&](float value) { return value * scale; });
    Guarded<std::uint8_t> out(std::size(values));
    kernels_.narrow({3, 3}, {scaled, 3}, {reinterpret_cast<std::byte*>(out.data()), 3, true, scale, 7}, {});
    EXPECT_EQ(std::vector<int>(out.begin(), out.end()), (std::vector{5, 7, 7, 9, 9, 255, 0, 255, 0}));
  }
}

TEST_P(Narrow, WideningAndNarrowingAgainChangesNothing) {
  for (int channels = 1; channels <= kMostChannels; ++channels) {
    for (const bool is_bytes : {true, false}) {
      const Block block{random_.between(1, 9), channels};
      const NarrowRow in(block, is_bytes, random_);
      NarrowRow out(block, is_bytes, random_);
      out.pixels.scale = in.pixels.scale;
      out.pixels.zero_point = in.pixels.zero_point;
      const Pixels floats(block, 1);
      kernels_.widen(block, in.source(), floats.target());
      ASSERT_TRUE(floats.holds([&](int p, int c) { return in.real(p, c); }, 0));
      kernels_.narrow(block, floats.source(), out.pixels, {});
      ASSERT_TRUE(floats.holds([&](int p, int c) { return out.real(p, c); }, 0));
      ASSERT_TRUE(out.kept_its_gaps());
    }
  }
}

TEST_P(Narrow, WidensPanelsToTheFloatLayout) {
  for (const Encoding encoding : {Encoding::float16, Encoding::bfloat16, Encoding::offset_int8}) {
    for (int inputs = 1; inputs <= 9; ++inputs) {
      const conv::Filters filters{kPanel, inputs, 2, 1};
      Weights weights(filters, encoding, [&] { return static_cast<float>(random_.between(-128, 127)); });
      const bool is_8_bit = conv::is_8_bit(encoding);
      for (int c = 0; is_8_bit && c < kPanel; ++c) {
        weights.panels.numbers_of(c, weights.block.data()).scales[c] = 0.25F * static_cast<float>(c);
        weights.panels.numbers_of(c, weights.block.data()).zero_points[c] = c - 5;
      }
      const Pixels out({2 * inputs, kPanel}, 0);
      kernels_.widen_panel(weights.panels.storage(), weights.block.data(), 2, inputs, out.target().data);
      ASSERT_TRUE(out.holds(
          [&](int k, int c) {
            const double stored = weights.values[(c * inputs + k % inputs) * 2 + k / inputs];
            return is_8_bit ? (stored - (c - 5)) * 0.25 * c : stored;
          },
          0));
    }
  }
}

TEST_P(Narrow, PadsThreeChannelsToFour) {
  for (int pixels = 1; pixels <= 70; ++pixels) {
    const Pixels floats = random_pixels({pixels, 3});
    const Pixels padded({pixels, 4}, 0);
    kernels_.pad_triples(floats.source().data, pixels, padded.target().data);
    ASSERT_TRUE(padded.holds([&](int p, int c) { return c < 3 ? floats.at(p, c) : 0; }, 0));

    const Guarded<std::uint8_t> rgb(std::size_t{3} * pixels);
    const Guarded<std::uint8_t> out(std::size_t{4} * pixels, 9);
    std::iota(rgb.begin(), rgb.end(), 1);
    const bool swap = pixels % 2 == 0;
    kernels_.pad_rgb(rgb.data(), pixels, swap, out.data());
    for (int i = 0; i < 4 * pixels; ++i)
      ASSERT_EQ(out[i], i % 4 == 3 ? 0 : rgb[i / 4 * 3 + (swap ? 2 - i % 4 : i % 4)]);
  }
}

INSTANTIATE_TEST_SUITE_P(EverySet, Narrow, ::testing::ValuesIn(testing::narrow_sets(true)), name_of_set);

TEST(Halves, RoundToTheNearestAndTiesToEven) {
  for (const Encoding encoding : {Encoding::float16, Encoding::bfloat16}) {
    const int infinity = encoding == Encoding::float16 ? 0x7c00 : 0x7f80;
    for (int bits = 0; bits + 1 < infinity; ++bits) {
      const float low = from_half(bits, encoding);
      const float middle = low + (from_half(bits + 1, encoding) - low) / 2;
      ASSERT_EQ(to_half(-low, encoding), bits | 0x8000);
      ASSERT_EQ(to_half(middle, encoding), bits + bits % 2);
      ASSERT_EQ(to_half(std::nextafter(middle, 0.0F), encoding), bits);
      ASSERT_EQ(to_half(std::nextafter(middle, kInfinity), encoding), bits + 1);
    }
    EXPECT_EQ(to_half(std::numeric_limits<float>::max(), encoding), infinity);
    EXPECT_TRUE(std::isnan(from_half(to_half(kNan, encoding), encoding)));
  }
}

}  // namespace
}  // namespace thimble::kernels
