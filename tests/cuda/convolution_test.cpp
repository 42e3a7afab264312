// The algorithms behind thimble/conv.h, against the oracle.
#include "cuda/fixture.h"
#include "support/errors.h"
#include "support/test_graph.h"
#include "thimble/experimental/cuda_conv.h"

namespace thimble::testing {
namespace {

using experimental::cuda_conv_algorithms;
using CudaConvolution = DeviceTest;

ConvShape random_shape(Dice& dice) {
  const auto up_to = [&](int least, int most) { return static_cast<int>(dice.between(least, most)); };
  ConvShape s{up_to(1, 5), 0,           0,           up_to(1, 12), up_to(1, 40), up_to(1, 5), up_to(1, 5),
              up_to(1, 3), up_to(1, 3), up_to(0, 3), up_to(0, 3),  up_to(0, 3),  up_to(0, 3)};
  s.height = std::max(s.kernel_height - s.pad_top - s.pad_bottom, 1) + up_to(0, 9);
  s.width = std::max(s.kernel_width - s.pad_left - s.pad_right, 1) + up_to(0, 9);
  return s;
}

// The bound is that of the CPU's direct algorithms in docs/convolution.md, with every weight at its largest.
TEST_F(CudaConvolution, EveryAlgorithmMatchesTheOracle) {
  std::vector<ConvAlgorithm> algorithms = cuda_conv_algorithms();
  if (device.traits().has_tensor_cores) algorithms.push_back(experimental::cuda_half_conv_algorithm());
  for (int seed = 0; seed < 80; ++seed) {
    Dice dice(seed);
    const ConvShape shape = random_shape(dice);
    const auto values = [&](std::size_t count) { return as_floats(dice.tensor({static_cast<std::int64_t>(count)})); };
    // Half of the tensors start off a vector's boundary.
    const std::size_t lead = seed % 2;
    const Floats input = values(lead + shape.input_floats());
    const Floats weights = values(shape.weight_floats());
    const Floats bias = dice.one_in(2) ? values(shape.filters) : Floats();
    Floats expected(shape.output_floats());
    Convolution(ConvAlgorithm::named(conv_algorithms(), "plain"), shape, weights, bias, 1)
        .run(std::span(input).subspan(lead), expected);
    const int terms = shape.kernel_height * shape.kernel_width * shape.channels + 1;

    const OnDevice<float> input_on_device(device, input);
    std::vector<Convolution> convolutions;
    for (const ConvAlgorithm algorithm : algorithms) {
      const double bound = (algorithm == experimental::cuda_half_conv_algorithm() ? 0x1p-10 : 8 * 0x1p-24) * terms;
      SCOPED_TRACE(format("{} with seed {}", algorithm.name(), seed));
      Convolution& convolution = convolutions.emplace_back(algorithm, shape, weights, bias, 1);
      const OnDevice<float> output(device, Floats(lead + expected.size(), NAN));
      const OnDevice<std::byte> workspace(device, convolution.workspace_bytes() + 1);
      convolution.run(input_on_device.span().subspan(lead), output.span().subspan(lead), workspace.span().subspan(1));
      const Floats found = output.fetch();
      for (std::size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(found[lead + i], expected[i], bound) << i;
    }
  }
}

TEST_F(CudaConvolution, StatesItsWorkspaceAndLimits) {
  const std::vector<ConvAlgorithm> all = cuda_conv_algorithms();
  const ConvAlgorithm mec = ConvAlgorithm::named(all, "mec-cuda");
  const ConvAlgorithm im2col = ConvAlgorithm::named(all, "im2col-cuda");
  const ConvShape shape{1, 56, 56, 64, 64, 3, 3};
  constexpr std::size_t kSlackForAlignment = 63;
  EXPECT_EQ(mec.workspace_bytes(shape), 4 * 54 * 56 * 3 * 64 + 3 * 54 * sizeof(void*) + kSlackForAlignment);
  EXPECT_EQ(im2col.workspace_bytes(shape), 4 * 54 * 54 * 3 * 3 * 64 + kSlackForAlignment);
  EXPECT_EQ(ConvAlgorithm::fastest(all, shape, 0), ConvAlgorithm::named(all, "direct-cuda"));
  const ConvShape huge{2, 2000, 2000, 64, 8, 3, 3};
  EXPECT_TRUE(mec.supports(huge));
  EXPECT_FALSE(im2col.supports(huge));
  EXPECT_FALSE(ConvAlgorithm::named(all, "direct-cuda").supports({4, 2000, 2000, 64, 8, 3, 3}));
}

TEST_F(CudaConvolution, RefusesAnInputThatHalvesCannotHold) {
  if (!device.traits().has_tensor_cores) GTEST_SKIP() << "needs tensor cores";
  Convolution convolution(experimental::cuda_half_conv_algorithm(), {1, 1, 1, 1, 1, 1, 1}, Floats{1}, {}, 1);
  const OnDevice<float> output(device, 1);
  const OnDevice<std::byte> workspace(device, convolution.workspace_bytes());
  EXPECT_ERROR(convolution.run(OnDevice(device, Floats{1e5F}).span(), output.span(), workspace.span()), "too large");
  convolution.run(OnDevice(device, Floats{3}).span(), output.span(), workspace.span());
  EXPECT_EQ(output.fetch(), Floats{3});
}

}  // namespace
}  // namespace thimble::testing
