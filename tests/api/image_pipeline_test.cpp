#include "thimble/experimental/image_pipeline.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "media/picture.h"
#include "support/encode_picture.h"
#include "support/errors.h"
#include "support/pixels.h"
#include "support/temporary_folder.h"

namespace thimble::experimental {
namespace {

using namespace thimble::testing;
using Floats = std::vector<float>;

Floats rows_of(const Image& image, const PixelView& view) {
  Floats all;
  ImagePipeline(image).run(view, [&](int y, std::span<const float> row) {
    EXPECT_EQ(all.size(), y * row.size());
    all.insert(all.end(), row.begin(), row.end());
  });
  EXPECT_EQ(std::ssize(all), image.width() * image.height() * image.channels());
  return all;
}

// 1 2 3 4
// 5 6 7 8
class SmallPicture : public ::testing::Test {
 protected:
  Floats run(const Image& image) const { return rows_of(image, {pixels_.data(), 4, 2, 0, PixelFormat::grey}); }

  const Image input_ = input_image({4, 2}, Colour::grey);
  const Bytes pixels_{1, 2, 3, 4, 5, 6, 7, 8};
};

TEST_F(SmallPicture, Arithmetic) {
  EXPECT_EQ(run(input_), (Floats{1, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_EQ(run(10 - input_ * 2 / 4 + 1), (Floats{10.5, 10, 9.5, 9, 8.5, 8, 7.5, 7}));
  EXPECT_EQ(run(map("Sqrt", input_ * input_) / input_), Floats(8, 1));
  EXPECT_EQ(run(clamp(minimum(input_, 9 - input_), 2, 3)), (Floats{2, 2, 3, 3, 3, 3, 2, 2}));
  EXPECT_EQ(run(input_ - crop(input_, 0, 0, {4, 1})), (Floats{0, 0, 0, 0, 4, 4, 4, 4}));
}

TEST_F(SmallPicture, EachBorder) {
  const Floats two_to_the_left{1, 0, 0, 0, 0};
  EXPECT_EQ(run(filter(input_, {5, 1}, two_to_the_left)), (Floats{3, 2, 1, 2, 7, 6, 5, 6}));
  EXPECT_EQ(run(filter(input_, {5, 1}, two_to_the_left, Border::edge)), (Floats{1, 1, 1, 2, 5, 5, 5, 6}));
  EXPECT_EQ(run(filter(input_, {5, 1}, two_to_the_left, Border::zero)), (Floats{0, 0, 1, 2, 0, 0, 5, 6}));
  EXPECT_EQ(run(filter(input_, {1, 5}, Floats{0, 1, 0, 0, 0})), (Floats{5, 6, 7, 8, 1, 2, 3, 4}));
}

TEST_F(SmallPicture, Geometry) {
  EXPECT_EQ(run(dilate(input_, {3, 1})), (Floats{2, 3, 4, 4, 6, 7, 8, 8}));
  EXPECT_EQ(run(erode(input_, {3, 3})), (Floats{1, 1, 2, 3, 1, 1, 2, 3}));
  EXPECT_EQ(run(resize(input_, {2, 1})), (Floats{3.5, 5.5}));
  EXPECT_EQ(run(resize(input_, {3, 1}, Interpolation::nearest)), (Floats{1, 2, 3}));
  EXPECT_EQ(run(convolve(input_, {.outputs = 2, .weights = {1, -1}, .bias = {0, 9}, .stride = 2})),
            (Floats{1, 8, 3, 6}));
}

TEST_F(SmallPicture, MistakesAreNamed) {
  EXPECT_ERROR(input_ + input_image({4, 2}, Colour::grey), "two calls of input_image()");
  EXPECT_ERROR(input_ + crop(input_, 0, 0, {3, 2}), "do not broadcast");
  EXPECT_ERROR(crop(input_, 2, 0, {3, 1}), "is not inside an image of 4 x 2");
  EXPECT_ERROR(filter(input_, {3, 3}, Floats(8)), "there are 8 weights");
  EXPECT_ERROR(gaussian_blur(input_, 4, 1), "must be odd");
  EXPECT_ERROR(map("Softmax", input_), "\"Softmax\" is not one of");
  EXPECT_ERROR(rows_of(input_, {pixels_.data(), 2, 4, 0, PixelFormat::grey}),
               "is 2 x 4, and the pipeline was built for 4 x 2");
}

TEST(ImagePipeline, APictureNarrowerThanItsChannelsKeepsItsLayout) {
  const Image input = input_image({1, 2}, Colour::rgb);
  EXPECT_EQ(rows_of(merge({channel(input, 2), channel(input, 0)}), rgb_view({1, 2, 3, 4, 5, 6}, {1, 2})),
            (Floats{3, 1, 6, 4}));
}

TEST(ImagePipeline, GaussianBlurMatchesItsDefinition) {
  constexpr int kWidth = 23;
  constexpr int kHeight = 17;
  const Bytes pixels = noise({kWidth, kHeight});
  const Floats blurred =
      rows_of(gaussian_blur(input_image({kWidth, kHeight}, Colour::rgb), 5, 2), rgb_view(pixels, {kWidth, kHeight}));
  const auto mirrored = [](int i, int extent) { return i < extent ? std::abs(i) : 2 * (extent - 1) - i; };
  for (int i = 0; i < std::ssize(blurred); ++i) {
    double sum = 0;
    double total = 0;
    for (int tap = 0; tap < 25; ++tap) {
      const int dx = tap % 5 - 2;
      const int dy = tap / 5 - 2;
      const double weight = std::exp(-(dx * dx + dy * dy) / 8.0);
      sum +=
          weight *
          pixels[(mirrored(i / 3 / kWidth + dy, kHeight) * kWidth + mirrored(i / 3 % kWidth + dx, kWidth)) * 3 + i % 3];
      total += weight;
    }
    ASSERT_NEAR(blurred[i], sum / total, 1e-3) << i;
  }
}

TEST(ImagePipeline, WritesRoundedAndLimitedSamples) {
  const TemporaryFolder folder;
  const Bytes pixels{0, 0, 0, 3, 3, 3, 5, 5, 5, 200, 200, 200};
  const std::string source = folder.write("in.png", encode_png(pixels, 4, 1));
  for (const Colour colour : {Colour::grey, Colour::rgb}) {
    ImagePipeline(input_image(picture_size(source), colour) * 1.5F - 1).write(source, folder.path("out.PNG"));
    const media::Picture written(folder.path("out.PNG"));
    EXPECT_EQ(all_rows(*written.full_rows(folder.path())), (Bytes{0, 0, 0, 4, 4, 4, 6, 6, 6, 255, 255, 255}));
  }
}

TEST(ImagePipeline, ADamagedPictureLeavesNoFileAndThePipelineUsable) {
  const TemporaryFolder folder;
  const std::string whole = encode_jpeg(noise({64, 64}), 64, 64);
  ImagePipeline pipeline(gaussian_blur(input_image({64, 64}, Colour::grey), 3, 1));
  EXPECT_ERROR(pipeline.write(folder.write("cut.jpg", whole.substr(0, whole.size() / 2)), folder.path("out.jpg")),
               "cut.jpg: ");
  EXPECT_EQ(folder.list(), std::vector<std::string>{"cut.jpg"});
  pipeline.write(folder.write("whole.jpg", whole), folder.path("out.jpg"));
  EXPECT_EQ(picture_size(folder.path("out.jpg")).height, 64);
}

TEST(ImagePipeline, TheSmallestBudgetWorksAndIsAFractionOfOneImage) {
  const Bytes pixels(std::size_t{500} * 4000, 7);
  const PixelView view{pixels.data(), 500, 4000, 0, PixelFormat::grey};
  const Image grey = input_image({500, 4000}, Colour::grey);
  const Image edges = map("Abs", gaussian_blur(grey, 5, 5) - grey);
  int rows = 0;
  const auto count_rows = [&](int, std::span<const float>) { ++rows; };
  std::size_t needed = 0;
  try {
    ImagePipeline(edges, {.budget_bytes = 1000}).run(view, count_rows);
  } catch (const BudgetError& error) {
    needed = error.needed_bytes();
  }
  EXPECT_EQ(rows, 0);
  ASSERT_GT(needed, 0U);
  EXPECT_LT(needed, pixels.size() * sizeof(float) / 4);
  ImagePipeline(edges, {.budget_bytes = needed}).run(view, count_rows);
  EXPECT_EQ(rows, 4000);
}

}  // namespace
}  // namespace thimble::experimental
