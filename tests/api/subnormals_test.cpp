// A run flushes subnormals on all of its threads, and the caller's code never sees that.
#include "support/subnormals.h"

#include <gtest/gtest.h>

#include <bit>
#include <stdexcept>

#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/test_graph.h"
#include "thimble/experimental/image_pipeline.h"
#include "thimble/model.h"

namespace thimble::testing {
namespace {

TEST(Subnormals, AreZeroOnAnyNumberOfThreads) {
  const graph::Shape shape{1, 32, 96, 96};
  TestGraph test;
  const graph::TensorId weights = test.constant(floats({32, 32, 1, 1}, Floats(32 * 32, 0x1p60F)));
  test.output(test.node("Conv", {test.input(shape), weights}));
  const TemporaryFolder folder;
  write_onnx(test.graph, folder.path("model.onnx"));
  // Every other pixel is subnormal. With these weights, it would give a normal sum.
  Floats input(shape.element_count(), 1);
  for (std::size_t i = 0; i < input.size(); i += 2) input[i] = 0x1p-140F;
  const TensorView view{DataType::float32, {shape.begin(), shape.end()}, input.data()};

  for (const int threads : {1, 2}) {
    Model model(folder.path("model.onnx"), {.threads = threads});
    std::size_t wrong = 0;
    // A worker can sleep through a short run.
    for (int run = 0; run < 10; ++run) {
      const auto* output = static_cast<const float*>(model.run({&view, 1})[0].data);
      for (std::size_t i = 0; i < input.size(); ++i)
        wrong += std::bit_cast<std::uint32_t>(output[i]) != std::bit_cast<std::uint32_t>(i % 2 == 0 ? 0 : 0x1p65F);
    }
    EXPECT_EQ(wrong, 0U) << "with " << threads << " threads";
    EXPECT_TRUE(makes_subnormals() && reads_subnormals());
  }
}

TEST(Subnormals, RemainForARowHandlerAndAfterItsException) {
  const std::uint8_t pixels[] = {1, 2, 3, 4};
  experimental::ImagePipeline pipeline(experimental::input_image({1, 4}, experimental::Colour::grey) * 0x1p-140F);
  const auto handler = [](int y, std::span<const float> row) {
    EXPECT_TRUE(makes_subnormals() && reads_subnormals());
    EXPECT_EQ(row[0], 0) << "the run itself flushes, also after row " << y - 1;
    if (y == 3) throw std::runtime_error("stop");
  };
  EXPECT_THROW(pipeline.run({pixels, 1, 4, 0, PixelFormat::grey}, handler), std::runtime_error);
  EXPECT_TRUE(makes_subnormals() && reads_subnormals());
}

}  // namespace
}  // namespace thimble::testing
