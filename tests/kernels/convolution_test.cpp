// The kernels that convolve and pool, against plain loops in double.
#include <numeric>

#include "kernels/each_set.h"

namespace thimble::kernels {
namespace {

// A tile in which each pixel's run, and each pixel's output, is an array of its own.
class ScatteredTile {
 public:
  ScatteredTile(const KernelSet& set, testing::Random& random, const std::vector<int>& lengths, int pixels,
                int channels)
      : tile_pixels_(set.tile_pixels), lengths_(lengths), pixels_(pixels), repeats_(random.between(1, 3)) {
    for (const int length : lengths) {
      advances_.push_back(random.between(0, 5));
      for (int p = 0; p < tile_pixels_; ++p) runs_.push_back(random.floats(length + (repeats_ - 1) * advances_.back()));
    }
    for (const Guarded<float>& run : runs_) inputs_.push_back(run.data());
    for (int p = 0; p < pixels; ++p) outputs.emplace_back(Block{repeats_, channels}, 2);
    for (const Pixels& output : outputs) output_pointers_.push_back(&output.at(0) - kOutputOffset);
  }

  Tile tile() const {
    return {.inputs = inputs_.data(),
            .run_lengths = lengths_.data(),
            .runs = static_cast<int>(lengths_.size()),
            .pixels = pixels_,
            .outputs = output_pointers_.data(),
            .repeats = repeats_,
            .advances = repeats_ > 1 ? advances_.data() : nullptr,
            .output_advance = outputs[0].target().stride};
  }

  double sum(const Panels& panels, int pixel, int repeat, int channel) const {
    double total = panels.bias[channel];
    const float* weight = panels.weights + channel / kPanel * panels.stride + channel % kPanel;
    for (std::size_t run = 0; run < lengths_.size(); ++run) {
      const float* input = inputs_[run * tile_pixels_ + pixel] + repeat * advances_[run];
      for (int k = 0; k < lengths_[run]; ++k, weight += kPanel) total += static_cast<double>(input[k]) * *weight;
    }
    return total;
  }

  static constexpr int kOutputOffset = 3;
  std::vector<Pixels> outputs;

 private:
  int tile_pixels_;
  std::vector<int> lengths_;
  int pixels_;
  int repeats_;
  std::vector<std::ptrdiff_t> advances_;
  std::vector<Guarded<float>> runs_;
  std::vector<const float*> inputs_;
  std::vector<float*> output_pointers_;
};

TEST_P(EachSet, ConvolvesEveryNumberOfPixelsAndChannels) {
  for (int channels = 1; channels <= set_.tile_panels * kPanel; ++channels) {
    std::vector<int> lengths(random_.between(1, 3));
    for (int& length : lengths) length = random_.between(1, 11);
    const int depth = std::accumulate(lengths.begin(), lengths.end(), 0);
    const int panel_count = (channels + kPanel - 1) / kPanel;
    const Pixels weights = random_pixels({panel_count, depth * kPanel}, 5);
    const Guarded<float> bias = random_.floats(panel_count * kPanel);
    const Panels panels{.weights = weights.source().data,
                        .stride = weights.source().stride,
                        .bias = bias.data(),
                        .channels = channels,
                        .output_offset = ScatteredTile::kOutputOffset,
                        .clamp = random_clamp(),
                        .prefetches = channels % 2 == 0};
    std::vector<ScatteredTile> scattered;
    for (int pixels = set_.tile_pixels; pixels > 0; --pixels) {
      scattered.emplace_back(set_, random_, lengths, pixels, channels);
    }
    std::vector<Tile> tiles(scattered.size());
    std::ranges::transform(scattered, tiles.begin(), &ScatteredTile::tile);
    set_.convolve(tiles.data(), static_cast<int>(tiles.size()), panels);
    for (const ScatteredTile& tile : scattered) {
      for (int p = 0; p < static_cast<int>(tile.outputs.size()); ++p) {
        const auto expected = [&](int repeat, int c) { return clamped(tile.sum(panels, p, repeat, c), panels.clamp); };
        ASSERT_TRUE(tile.outputs[p].holds(expected, 2 * (depth + 1) * kRoundoff)) << tile.outputs.size() << " pixels";
      }
    }
  }
}

TEST_P(EachSet, MultipliesPositionsForEveryNumberOfTiles) {
  for (int panels = 1; panels <= set_.tile_panels; ++panels) {
    for (int tiles = 1; tiles <= 2 * set_.tile_pixels + 1; ++tiles) {
      const int positions = random_.between(1, 4);
      const int depth = random_.between(1, 13);
      const int channels = panels * kPanel;
      const int room = (tiles + set_.tile_pixels - 1) / set_.tile_pixels * set_.tile_pixels;
      const Pixels in = random_pixels({room, positions * depth}, 3);
      const Guarded<float> weights = random_.floats(channels * positions * depth);
      const Pixels out({room, positions * channels}, 1);
      set_.multiply_positions(
          {in.source(), out.target(), depth, channels, weights.data(), positions, depth, tiles, panels});
      const auto expected = [&](int tile, int index) {
        if (tile >= tiles) return static_cast<double>(out.at(tile, index));  // Room that the kernel may use.
        const int position = index / channels;
        const int c = index % channels;
        double sum = 0;
        for (int k = 0; k < depth; ++k) {
          sum += static_cast<double>(in.at(tile, position * depth + k)) *
                 weights[((c / kPanel * positions + position) * depth + k) * kPanel + c % kPanel];
        }
        return sum;
      };
      ASSERT_TRUE(out.holds(expected, 2 * depth * kRoundoff)) << tiles << " tiles";
    }
  }
}

using Matrix = std::vector<std::vector<double>>;

// Element (y, x) of T v T^T, where value(i, j) gives v.
template <class Value>
double transformed(const Matrix& t, int y, int x, const Value& value) {
  double sum = 0;
  for (int i = 0; i < static_cast<int>(t[y].size()); ++i) {
    for (int j = 0; j < static_cast<int>(t[x].size()); ++j) sum += t[y][i] * value(i, j) * t[x][j];
  }
  return sum;
}

// The matrices B^T and A^T of Lavin and Gray.
struct WinogradCase {
  const Winograd& kernels;
  int side;
  Matrix input;
  Matrix output;
};

std::vector<WinogradCase> winograd_cases(const KernelSet& set) {
  return {
      {set.winograd2, 2, {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}, {{1, 1, 1, 0}, {0, 1, -1, -1}}},
      {set.winograd4,
       4,
       {{4, 0, -5, 0, 1, 0},
        {0, -4, -4, 1, 1, 0},
        {0, 4, -4, -1, 1, 0},
        {0, -2, -1, 2, 1, 0},
        {0, 2, -1, -2, 1, 0},
        {0, 4, 0, -5, 0, 1}},
       {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}}};
}

// Rows of pixels, each an array with a stride of its own, seen as tiles that are `span` wide and `step` apart.
struct TiledRows {
  TiledRows(int span, int step, int tiles, int channels) {
    for (int y = 0; y < span; ++y) {
      const Pixels& row = rows.emplace_back(Block{(tiles - 1) * step + span, channels}, y);
      for (int x = 0; x < span; ++x) pixels.push_back(&row.at(x));
      advances.push_back(step * row.source().stride);
    }
  }

  std::vector<Pixels> rows;
  std::vector<float*> pixels;
  std::vector<std::ptrdiff_t> advances;
};

TEST_P(EachSet, TransformsWinogradsInput) {
  for (const WinogradCase& winograd : winograd_cases(set_)) {
    for (int channels = 1; channels <= kMostChannels; ++channels) {
      const int span = winograd.side + 2;
      const int positions = span * span;
      const int tiles = random_.between(1, 3);
      TiledRows in(span, winograd.side, tiles, channels);
      for (Pixels& row : in.rows) row.randomise(random_);
      const Pixels out({tiles * positions, channels}, 1);
      const std::ptrdiff_t stride = out.target().stride;
      winograd.kernels.transform_input({in.pixels.data(), in.advances.data(), tiles, channels},
                                       {out.target().data, positions * stride}, stride);
      const auto expected = [&](int index, int c) {
        const auto pixel = [&](int y, int x) { return in.rows[y].at(index / positions * winograd.side + x, c); };
        return transformed(winograd.input, index % positions / span, index % span, pixel);
      };
      ASSERT_TRUE(out.holds(expected, 200 * kRoundoff));
    }
  }
}

TEST_P(EachSet, TransformsWinogradsOutput) {
  for (const WinogradCase& winograd : winograd_cases(set_)) {
    for (int channels = 1; channels <= kMostChannels; ++channels) {
      const int side = winograd.side;
      const int span = side + 2;
      const int tiles = random_.between(1, 3);
      const int padded = (channels + kPanel - 1) / kPanel * kPanel;
      const Pixels products = random_pixels({tiles * span * span, padded}, 1, 0.1F);
      const Guarded<float> bias = random_.floats(padded);
      const Clamp* clamp = random_clamp();
      const TiledRows out(side, side, tiles, channels);
      const std::ptrdiff_t stride = products.source().stride;
      winograd.kernels.transform_output({products.source().data, stride * span * span}, stride, bias.data(), clamp,
                                        {out.pixels.data(), out.advances.data(), tiles, channels});
      for (int y = 0; y < side; ++y) {
        const auto expected = [&](int x, int c) {
          const auto product = [&](int i, int j) { return products.at((x / side * span + i) * span + j, c); };
          return clamped(bias[c] + transformed(winograd.output, y, x % side, product), clamp);
        };
        ASSERT_TRUE(out.rows[y].holds(expected, 100 * kRoundoff));
      }
    }
  }
}

// Windows may hang over either side, or miss the image altogether. Most are of the kinds that have their own code.
WindowRow random_window(testing::Random& random, int channels) {
  const bool usual = random.between(0, 2) > 0;
  WindowRow row{.row_count = random.between(usual ? 1 : 0, 3),
                .pixel_stride = channels + random.between(0, 1),
                .input_width = random.between(1, 34),
                .kernel_width = usual ? 2 * random.between(1, 2) + 1 : random.between(1, 7),
                .stride = random.between(1, usual ? 2 : 4),
                .dilation = usual ? 1 : random.between(1, 3),
                .channels = channels};
  const int span = (row.kernel_width - 1) * row.dilation + 1;
  row.pad_left = random.between(0, span);
  row.output_width = std::max(row.pad_left + row.input_width + random.between(0, span) - span, 0) / row.stride + 1;
  return row;
}

// Folds the inputs under the window of output `x` into `result`, with combine(result, input, tap).
template <class Combine>
double fold_window(const WindowRow& row, int x, int channel, double result, const Combine& combine) {
  for (int tap = 0; tap < row.row_count * row.kernel_width; ++tap) {
    const int column = x * row.stride - row.pad_left + tap % row.kernel_width * row.dilation;
    if (column < 0 || column >= row.input_width) continue;
    result = combine(result, row.rows[tap / row.kernel_width][column * row.pixel_stride + channel], tap);
  }
  return clamped(result, row.clamp);
}

TEST_P(EachSet, SlidesWindowsAlongScatteredRows) {
  for (int trial = 0; trial < 20 * kMostChannels; ++trial) {
    WindowRow row = random_window(random_, 1 + trial % kMostChannels);
    std::vector<Pixels> inputs;
    std::vector<const float*> pointers;
    for (int y = 0; y < row.row_count; ++y) {
      inputs.push_back(random_pixels({row.input_width, row.channels}, row.pixel_stride - row.channels));
      pointers.push_back(inputs.back().source().data);
    }
    std::ranges::rotate(pointers, pointers.begin() + row.row_count / 2);
    const Pixels out({row.output_width, row.channels}, trial % 2);
    row.rows = pointers.data();
    row.output = out.target();
    row.clamp = random_clamp();
    const auto gives = [&](double start, const auto& combine) {
      const auto expected = [&](int x, int c) { return fold_window(row, x, c, start, combine); };
      return out.holds(expected, 32 * kRoundoff) << " in trial " << trial;
    };

    set_.window_sum(row);
    ASSERT_TRUE(gives(0, [](double sum, double input, int) { return sum + input; }));
    set_.window_max(row);
    ASSERT_TRUE(gives(std::numeric_limits<float>::lowest(),
                      [](double most, double input, int) { return std::max(most, input); }));

    const Pixels weights = random_pixels({std::max(row.row_count, 1) * row.kernel_width, row.channels}, trial % 3);
    const Guarded<float> bias = random_.floats(row.channels);
    row.weights = weights.source().data;
    row.weight_stride = weights.source().stride;
    row.bias = bias.data();
    set_.depthwise(row);
    const auto expected = [&](int x, int c) {
      return fold_window(row, x, c, bias[c],
                         [&](double sum, double input, int tap) { return sum + input * weights.at(tap, c); });
    };
    ASSERT_TRUE(out.holds(expected, 32 * kRoundoff)) << "in trial " << trial;
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, EachSet, ::testing::ValuesIn(supported_sets()), name_of_set);

}  // namespace
}  // namespace thimble::kernels
