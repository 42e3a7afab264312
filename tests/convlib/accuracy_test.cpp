// Every algorithm against the plain one, within the bounds that docs/convolution.md states.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "convblas/blas.h"
#include "convlib/mec.h"
#include "support/guarded.h"

namespace thimble {
namespace {

using convlib::BatchForm;
using testing::Guarded;
using testing::Random;

constexpr double kRoundoff = 0x1p-24;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

template <auto kMakeMultiplier, BatchForm kForm>
std::unique_ptr<convlib::Plan> plan_mec(const convlib::Geometry& geometry, int /*threads*/) {
  return convlib::make_mec(geometry, kMakeMultiplier(geometry), kForm);
}

ConvAlgorithm algorithm_named(std::string_view name) {
  static constexpr convlib::Method kForcedForms[] = {
      {"mec_per_image", plan_mec<convlib::make_packed_multiplier, BatchForm::per_image>},
      {"mec_across_batch", plan_mec<convlib::make_packed_multiplier, BatchForm::across_batch>},
      {"mec_blas_per_image", plan_mec<convblas::make_blas_multiplier, BatchForm::per_image>},
      {"mec_blas_across_batch", plan_mec<convblas::make_blas_multiplier, BatchForm::across_batch>}};
  std::vector<ConvAlgorithm> all = conv_algorithms();
  for (const ConvAlgorithm algorithm : blas_conv_algorithms()) all.push_back(algorithm);
  for (const convlib::Method& method : kForcedForms) all.emplace_back(method);
  return ConvAlgorithm::named(all, name);
}

struct Case {
  ConvShape shape;
  Guarded<float> input;
  Guarded<float> weights;
  Guarded<float> bias;

  // The output and the workspace start out as NaN, and the workspace is exactly as large as was asked for.
  Guarded<float> run(std::string_view name, int threads) const {
    Convolution convolution(algorithm_named(name), shape, weights, bias, threads);
    EXPECT_EQ(convolution.workspace_bytes(), algorithm_named(name).workspace_bytes(shape, threads));
    Guarded<float> output(shape.output_floats(), kNan);
    const Guarded<std::byte> workspace(convolution.workspace_bytes(), std::byte{0xff});
    convolution.run(input, output, workspace);
    return output;
  }

  // What an output would be if every input were 1 in size and no terms cancelled.
  double reach(std::size_t filter) const {
    const std::size_t depth = weights.size() / shape.filters;
    double sum = bias.empty() ? 0 : std::abs(bias[filter]);
    for (const float weight : weights.subspan(filter * depth, depth)) sum += std::abs(weight);
    return sum;
  }
};

Case random_case(unsigned seed, bool for_winograd) {
  Random random(seed);
  const auto few_or_many = [&](int few, int many) { return random.between(1, random.between(0, 3) == 0 ? many : few); };
  ConvShape s{.batch = few_or_many(2, 5), .channels = few_or_many(5, 40), .filters = few_or_many(9, 70)};
  s.kernel_height = for_winograd ? 3 : few_or_many(3, 7);
  s.kernel_width = for_winograd ? 3 : few_or_many(3, 7);
  s.stride_y = for_winograd ? 1 : few_or_many(2, 5);
  s.stride_x = for_winograd ? 1 : few_or_many(2, 5);
  for (int* pad : {&s.pad_top, &s.pad_left, &s.pad_bottom, &s.pad_right}) *pad = few_or_many(2, 6) - 1;
  s.height = std::max(few_or_many(9, 24), s.kernel_height - s.pad_top - s.pad_bottom);
  s.width = std::max(few_or_many(9, 40), s.kernel_width - s.pad_left - s.pad_right);
  // Half of the inputs are not centred, as after a ReLU.
  return {s, random.floats(s.input_floats(), seed % 2 == 0 ? -1 : 0), random.floats(s.weight_floats()),
          random.floats(seed % 3 == 0 ? 0 : s.filters)};
}

// In units of kRoundoff times the filter's reach. A NaN gives infinity.
double largest_error(const Case& c, std::span<const float> actual) {
  const Guarded<float> expected = c.run("plain", 2);
  double largest = 0;
  for (std::size_t filter = 0; filter < static_cast<std::size_t>(c.shape.filters); ++filter) {
    const double unit = kRoundoff * c.reach(filter);
    for (std::size_t i = filter; i < expected.size(); i += c.shape.filters) {
      if (std::isnan(actual[i])) return std::numeric_limits<double>::infinity();
      largest = std::max(largest, std::abs(static_cast<double>(actual[i]) - expected[i]) / unit);
    }
  }
  return largest;
}

struct Bound {
  const char* algorithm;
  double error;
};

void PrintTo(const Bound& bound, std::ostream* stream) { *stream << bound.algorithm; }

class Algorithm : public ::testing::TestWithParam<Bound> {
 protected:
  const std::string name_ = GetParam().algorithm;
};

TEST_P(Algorithm, StaysWithinItsBoundOnRandomShapes) {
  double largest = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Case c = random_case(seed, name_.starts_with("winograd"));
    const double error = largest_error(c, c.run(name_, 1 + static_cast<int>(seed % 5 % 3)));
    ASSERT_LE(error, GetParam().error) << "seed " << seed;
    largest = std::max(largest, error);
  }
  RecordProperty("largest_error", std::to_string(largest));
}

// Enough weights to be cut into chunks, and enough tiles for several blocks.
TEST_P(Algorithm, StaysWithinItsBoundOnDeepAndOnWideLayers) {
  Random random(1);
  for (const ConvShape& s : {ConvShape{2, 5, 6, 300, 130, 3, 3}, ConvShape{2, 50, 70, 3, 5, 3, 3, 1, 1, 1, 1, 1, 1}}) {
    const Case c{s, random.floats(s.input_floats()), random.floats(s.weight_floats()), random.floats(s.filters)};
    EXPECT_LE(largest_error(c, c.run(name_, 3)), GetParam().error);
  }
}

TEST_P(Algorithm, KeepsANanInsideItsImage) {
  Random random(2);
  const ConvShape s{3, 7, 7, 4, 5, 3, 3, 1, 1, 1, 1, 1, 1};
  const Case c{s, random.floats(s.input_floats()), random.floats(s.weight_floats()), Guarded<float>(0)};
  c.input[c.input.size() / 2] = kNan;
  const Guarded<float> output = c.run(name_, 1);
  EXPECT_TRUE(std::isnan(output[output.size() / 2]));
  for (std::size_t i = 0; i < output.size() / 3; ++i) {
    ASSERT_TRUE(std::isfinite(output[i]) && std::isfinite(output[output.size() - 1 - i])) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Convolution, Algorithm,
                         ::testing::Values(Bound{"direct", 8}, Bound{"mec_per_image", 8}, Bound{"mec_across_batch", 8},
                                           Bound{"mec_blas_per_image", 8}, Bound{"mec_blas_across_batch", 8},
                                           Bound{"im2col-blas", 8}, Bound{"winograd2", 8}, Bound{"winograd4", 128},
                                           Bound{"fft", 8}));

TEST(Convolution, ThePlainAlgorithmGivesWhatIsWorkedOutOnPaper) {
  // Two rows of three pixels of two channels; the second channel is ten times the first.
  const std::vector<float> input{1, 10, 2, 20, 3, 30, 4, 40, 5, 50, 6, 60};
  // The first filter takes the first channel's left pixel, and the second the second channel's right one, twice.
  const std::vector<float> weights{1, 0, 0, 0, 0, 0, 0, 2};
  const ConvShape shape{1, 2, 3, 2, 2, 1, 2, 1, 2, /*pad_top=*/1, /*pad_left=*/1};
  std::vector<float> output(shape.output_floats());
  Convolution(algorithm_named("plain"), shape, weights, std::vector{0.5F, 0.0F}).run(input, output);
  EXPECT_EQ(output, (std::vector<float>{0.5, 0, 0.5, 0, 0.5, 20, 2.5, 60, 0.5, 80, 5.5, 120}));
}

TEST(Convolution, ThreadsChangeNoBitOfThimblesOwnAlgorithms) {
  for (const ConvAlgorithm algorithm : conv_algorithms()) {
    for (unsigned seed = 0; seed < 20; ++seed) {
      const Case c = random_case(seed, true);
      EXPECT_TRUE(std::ranges::equal(c.run(algorithm.name(), 1), c.run(algorithm.name(), 3))) << algorithm.name();
    }
  }
}

}  // namespace
}  // namespace thimble
