// All arithmetic here is in levels of the input: a weight is what one step of its channel adds to the result.
#include "tasks/quantize/integer_weights.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "tasks/quantize/error_feedback.h"
#include "tasks/quantize/moments.h"
#include "tasks/quantize/probe.h"

namespace thimble::tasks::quantizer {
namespace {

// The positions at which a layer's inputs are sampled, over all pictures, and the bounds for one picture.
constexpr std::size_t kPositions = 10'000;
constexpr std::size_t kLeastPositionsPerPicture = 64;
constexpr std::size_t kMostPositionsPerPicture = 1024;
// The variance of an error that is spread evenly over one level.
constexpr float kRoundingNoise = 1.0F / 12;
constexpr float kDamping = 0.01F;
// A runtime may keep the bias as a 32-bit number of a filter's smallest products, so a filter of next to nothing gets
// a coarser scale than it needs.
constexpr float kMostBiasLevels = 1 << 28;
constexpr float kLeastScale = 1e-20F;

// One layer on its way to integers.
class LayerWork {
 public:
  LayerWork(const Workshop& shop, const Grids& grids, const Layer& layer, int top)
      : layer_(layer),
        top_(top),
        input_scale_(grids.by_family[shop.flow.family(layer.input)].scale),
        // A picture of 8 bits loses little or nothing.
        noise_(shop.flow.is_picture(layer.input) ? 0 : kRoundingNoise),
        weights_(read_weights(shop.subject.graph(), layer)),
        result_{std::vector<std::int8_t>(weights_.matrix.size()), std::vector<float>(layer.filters(), kLeastScale),
                weights_.bias} {
    for (const int lane : shop.flow.lanes(layer.input)) steps_.push_back(input_scale_ / grids.factors[lane]);
    for (int row = 0; row < layer.rows; ++row) {
      const int filter = row / layer.rows_per_filter;
      float& scale = result_.scales[filter];
      scale = std::max(scale, std::abs(weights_.bias[filter]) / kMostBiasLevels);
      for (int column = 0; column < layer.columns; ++column) {
        float& weight = weights_.matrix[index_of(row, column)];
        weight *= step_at(row, column);
        scale = std::max(scale, std::abs(weight) / static_cast<float>(top));
      }
    }
    for (const Block& block : blocks_of(layer)) moments.emplace_back(block);
  }

  // Different blocks may be rounded at once. Returns what must be added to the bias of each of the block's rows.
  std::vector<float> round_block(const Moments& inputs) {
    const Block& block = inputs.block();
    const auto size = static_cast<std::size_t>(block.columns);
    std::vector<double> per_step(size);
    std::vector<double> means(size);
    for (int i = 0; i < block.columns; ++i) {
      per_step[i] = 1.0 / step_at(block.first_row, block.first_column + i);
      means[i] = inputs.mean(i) * per_step[i];
    }
    std::vector<float> covariance(size * size);
    for (int a = 0; a < block.columns; ++a) {
      for (int b = a; b < block.columns; ++b) {
        // Without a bias to correct, the mean error counts like any other.
        const double of_means = layer_.has_row_bias() ? 0 : means[a] * means[b];
        covariance[a * size + b] = covariance[b * size + a] =
            static_cast<float>(inputs.covariance(a, b) * per_step[a] * per_step[b] + of_means);
      }
    }
    // With few samples for its size, a covariance is mostly chance.
    const float damping = kDamping * (1 + static_cast<float>(size) / static_cast<float>(inputs.count()));
    const ErrorFeedback feedback(covariance, block.columns, noise_, damping);

    std::vector<float> corrections(block.rows);
    std::vector<float> exact(size);
    for (int row = block.first_row; row < block.first_row + block.rows; ++row) {
      const float scale = result_.scales[row / layer_.rows_per_filter];
      const std::size_t first = index_of(row, block.first_column);
      for (std::size_t i = 0; i < size; ++i) exact[i] = weights_.matrix[first + i] / scale;
      const std::span<std::int8_t> levels(&result_.matrix[first], size);
      feedback.round(exact, top_, levels);
      double mean_error = 0;
      for (std::size_t i = 0; i < size; ++i) mean_error += (exact[i] - static_cast<float>(levels[i])) * means[i];
      corrections[row - block.first_row] = static_cast<float>(mean_error * scale);
    }
    return corrections;
  }

  // Takes what round_block() returned, block by block.
  IntegerWeights finish(std::span<const std::vector<float>> corrections) {
    for (std::size_t i = 0; i < moments.size() && layer_.has_row_bias(); ++i) {
      for (std::size_t row = 0; row < corrections[i].size(); ++row)
        result_.bias[moments[i].block().first_row + row] += corrections[i][row];
    }
    for (float& scale : result_.scales) scale /= input_scale_;
    return std::move(result_);
  }

  std::vector<Moments> moments;  // For each block.

 private:
  std::size_t index_of(int row, int column) const { return static_cast<std::size_t>(row) * layer_.columns + column; }
  float step_at(int row, int column) const { return steps_[layer_.reads_image() ? layer_.channel_at(row, column) : 0]; }

  const Layer& layer_;
  int top_;
  float input_scale_;
  float noise_;
  std::vector<float> steps_;  // Of each input channel, in true values.
  FloatWeights weights_;
  IntegerWeights result_;
};

void round_in_one_pass(const Workshop& shop, const Grids& grids, int top, std::span<const Layer> layers, Stage& stage,
                       std::vector<IntegerWeights>& results) {
  std::vector<LayerWork> works;
  std::vector<graph::TensorId> inputs;
  std::vector<std::pair<std::size_t, std::size_t>> blocks;  // Each by its layer, and its place in that.
  for (const Layer& layer : layers) {
    works.emplace_back(shop, grids, layer, top);
    for (std::size_t i = 0; i < works.back().moments.size(); ++i) blocks.emplace_back(works.size() - 1, i);
    if (std::ranges::count(inputs, layer.input) == 0) inputs.push_back(layer.input);
  }
  const std::size_t positions =
      std::clamp(divide_up(kPositions, shop.samples.size()), kLeastPositionsPerPicture, kMostPositionsPerPicture);
  {
    Probe probe(shop.context, shop.subject, with_outputs(shop.subject, inputs));
    for (std::size_t turn = 0; turn < shop.samples.size(); ++turn) {
      stage.step();
      probe.look_at(shop.samples[turn]);
      std::vector<Patches> patches;
      for (const Layer& layer : layers)
        patches.emplace_back(shop.subject.shapes(), shop.subject.graph().nodes[layer.node], layer, positions, turn);
      shop.in_parallel(blocks.size(), [&](std::size_t i) {
        const auto [layer, block] = blocks[i];
        const std::size_t output = std::ranges::find(inputs, layers[layer].input) - inputs.begin();
        works[layer].moments[block].add(patches[layer], probe.values(output));
      });
    }
  }
  std::vector<std::vector<float>> corrections(blocks.size());
  shop.in_parallel(blocks.size(), [&](std::size_t i) {
    LayerWork& work = works[blocks[i].first];
    corrections[i] = work.round_block(work.moments[blocks[i].second]);
  });
  for (std::size_t first = 0; LayerWork & work : works) {
    results.push_back(work.finish(std::span(corrections).subspan(first)));
    first += work.moments.size();
  }
}

}  // namespace

std::vector<IntegerWeights> round_weights(const Workshop& shop, const Grids& grids, int top) {
  std::vector<std::size_t> bytes;
  for (const Layer& layer : shop.layers) {
    bytes.push_back(graph::tensor_bytes(DataType::float32, shop.subject.shapes().tensor(layer.input).shape) +
                    sizeof(float) * layer.rows * layer.columns);
    for (const Block& block : blocks_of(layer)) bytes.back() += block.moment_bytes();
  }
  const std::vector<std::size_t> ends = pass_ends(bytes);
  Stage stage(shop.progress, "weights", ends.size() * shop.samples.size());
  std::vector<IntegerWeights> results;
  for (const std::size_t end : ends)
    round_in_one_pass(shop, grids, top, shop.layers.subspan(results.size(), end - results.size()), stage, results);
  return results;
}

}  // namespace thimble::tasks::quantizer
