#include <cblas.h>
#include <gtest/gtest.h>

#include <vector>

#include "convlib/mec.h"
#include "support/errors.h"
#include "thimble/conv.h"

namespace thimble {
namespace {

constexpr std::size_t kSlack = convlib::kWorkspaceAlignment - 1;
constexpr ConvShape kWide{1, 56, 56, 64, 64, 3, 3};

ConvAlgorithm own(std::string_view name) { return ConvAlgorithm::named(conv_algorithms(), name); }
ConvAlgorithm on_blas(std::string_view name) { return ConvAlgorithm::named(blas_conv_algorithms(), name); }

TEST(ConvWorkspace, IsThatOfThePapersExample) {
  const ConvShape shape{1, 7, 7, 1, 1, 3, 3};
  EXPECT_EQ(own("mec").workspace_bytes(shape), sizeof(float) * 5 * 21 + kSlack);
  EXPECT_EQ(on_blas("mec-blas").workspace_bytes(shape), sizeof(float) * 5 * 21 + kSlack);
  EXPECT_EQ(on_blas("im2col-blas").workspace_bytes(shape), sizeof(float) * 25 * 9 + kSlack);
  EXPECT_EQ(own("direct").workspace_bytes(shape), 0);
}

TEST(ConvWorkspace, MayStartAnywhere) {
  const ConvShape shape{1, 4, 4, 1, 1, 3, 3};
  Convolution convolution(own("mec"), shape, std::vector<float>(9, 2));
  std::vector<std::byte> memory(convolution.workspace_bytes() + kSlack);
  for (std::size_t offset = 0; offset <= kSlack; ++offset) {
    std::vector<float> output(4);
    convolution.run(std::vector<float>(16, 1), output, std::span(memory).subspan(offset));
    ASSERT_EQ(output, std::vector<float>(4, 18));
  }
}

TEST(ConvChoice, TakesTheFastestThatFits) {
  const std::vector<ConvAlgorithm> all = conv_algorithms();
  EXPECT_EQ(ConvAlgorithm::fastest(all, kWide).name(), "winograd4");
  const std::size_t bytes = own("winograd4").workspace_bytes(kWide, 2);
  EXPECT_EQ(ConvAlgorithm::fastest(all, kWide, bytes, 2).name(), "winograd4");
  EXPECT_EQ(ConvAlgorithm::fastest(all, kWide, bytes - 1, 2).name(), "winograd2");
  EXPECT_EQ(ConvAlgorithm::fastest(all, kWide, 0).name(), "direct");
  EXPECT_EQ(ConvAlgorithm::fastest(all, {1, 227, 227, 3, 96, 11, 11, 4, 4}).name(), "direct");
  EXPECT_EQ(ConvAlgorithm::fastest(all, {1, 1, 1, 1, 1}).name(), "direct");
}

TEST(ConvChoice, NamesTheLeastWorkspaceWhenNothingFits) {
  try {
    ConvAlgorithm::fastest(blas_conv_algorithms(), kWide, 1000);
    FAIL() << "nothing was thrown";
  } catch (const BudgetError& error) {
    EXPECT_NO_THROW(ConvAlgorithm::fastest(blas_conv_algorithms(), kWide, error.needed_bytes()));
    EXPECT_THROW(ConvAlgorithm::fastest(blas_conv_algorithms(), kWide, error.needed_bytes() - 1), BudgetError);
  }
}

TEST(ConvChoice, MecGoesAcrossTheBatchOnlyForShortProductsWhoseOutputFitsInL) {
  using convlib::BatchForm;
  const auto form = [](const ConvShape& shape) { return choose_batch_form(convlib::Geometry(shape), 50); };
  EXPECT_EQ(form({32, 7, 7, 512, 512, 3, 3}), BatchForm::across_batch);
  EXPECT_EQ(form({32, 112, 112, 64, 64, 3, 3}), BatchForm::per_image);
  EXPECT_EQ(form({32, 7, 7, 3, 512, 3, 3}), BatchForm::per_image);
}

TEST(ConvErrors, NameWhatIsWrongWithAShape) {
  EXPECT_ERROR(ConvShape{}.output_floats(), "height must be from 1");
  EXPECT_ERROR((ConvShape{1, 4, 4, 1, 1, 1, 1, 1, 0}.output_width()), "stride_x must be from 1");
  EXPECT_ERROR((ConvShape{1, 4, 4, 1, 1, 1, 1, 1, 1, -1}.output_width()), "pad_top must be from 0");
  EXPECT_ERROR((ConvShape{1, 4, 4, 1, 1, 5, 3}.output_height()), "5 x 3 kernel is larger than the input");
  EXPECT_ERROR((ConvShape{1 << 20, 1 << 20, 1 << 20, 1, 1}.input_floats()), "too large");
  const ConvShape strided{1, 8, 8, 1, 1, 3, 3, 2, 2};
  EXPECT_FALSE(own("winograd2").supports(strided));
  EXPECT_ERROR(own("winograd2").workspace_bytes(strided),
               "winograd2 does not support a 3 x 3 kernel with strides of 2");
  EXPECT_ERROR(ConvAlgorithm::fastest(std::vector{own("winograd4")}, strided), "none of the 1 algorithms");
  EXPECT_ERROR(own("gemm"), "among: direct, mec");
}

TEST(ConvErrors, NameWhatIsWrongWithTheArrays) {
  const ConvShape shape{1, 4, 4, 1, 1, 3, 3};
  std::vector<float> memory(1000);
  const std::span<float> floats(memory);
  const auto weights = floats.first(9);
  EXPECT_ERROR(Convolution(own("mec"), shape, floats.first(8)), "needs 9 floats of weights, but was given 8");
  EXPECT_ERROR(Convolution(own("mec"), shape, weights, floats.first(2)), "needs 1 floats of bias");
  EXPECT_ERROR(Convolution(own("mec"), shape, weights, {}, -1), "threads must be from 0");
  Convolution convolution(own("mec"), shape, weights);
  const auto workspace = as_writable_bytes(floats.subspan(100));
  EXPECT_ERROR(convolution.run(floats.first(15), floats.subspan(16, 4), workspace), "16 floats of input");
  EXPECT_ERROR(convolution.run(floats.first(16), floats.subspan(16, 5), workspace), "4 floats of output");
  EXPECT_ERROR(convolution.run(floats.first(16), floats.subspan(16, 4)), "needs a workspace of 159 bytes");
  EXPECT_ERROR(convolution.run(floats.first(16), floats.subspan(15, 4), workspace), "must not overlap");
  EXPECT_ERROR(convolution.run(floats.first(16), floats.subspan(98, 4), workspace), "must not overlap");
  EXPECT_NO_THROW(convolution.run(floats.first(16), floats.subspan(16, 4), workspace));
}

TEST(ConvOnBlas, PutsBackTheNumberOfBlasThreads) {
  openblas_set_num_threads(2);
  const int before = openblas_get_num_threads();  // A serial build of OpenBLAS stays at 1.
  Convolution convolution(on_blas("im2col-blas"), {1, 1, 1, 1, 1}, std::vector{2.0F});
  std::vector<float> output(1);
  std::vector<std::byte> workspace(convolution.workspace_bytes());
  convolution.run(std::vector{3.0F}, output, workspace);
  EXPECT_EQ(output[0], 6);
  EXPECT_EQ(openblas_get_num_threads(), before);
}

}  // namespace
}  // namespace thimble
