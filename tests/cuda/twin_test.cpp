// That the twin is as strict as it claims, and what only its counts can show.
#include "cuda/twin.h"

#include "cuda/fixture.h"
#include "cuda/generated.h"
#include "support/errors.h"

namespace thimble::testing {
namespace {

namespace twin = cuda::twin;

class CudaTwin : public DeviceTest {
 protected:
  void TearDown() override { twin::controls() = {}; }

  std::span<const Detection> find_with(OnGpu& gpu) { return gpu.find(frame); }

  const model::NetworkPtr network = model::make_network("generated", random_yolov5(64, 2, 2));
  const DetectOptions options{.confidence = 0.01F};
  const RandomFrame frame{{640, 360}, RandomFrame::Layout::nv12};
};

TEST_F(CudaTwin, ShowsUpAKernelThatDependsOnTheOrder) {
  const auto shifted = [&] {
    const OnDevice<float> values(device, as_floats(Dice(1).tensor({1001})));
    device.launch(cuda::Sample{cuda::Target(cuda::Image::packed(values.data(), 1, 1000, 1)),
                               cuda::Image::packed(values.data() + 1, 1, 1000, 1)},
                  1000);
    return values.fetch();
  };
  const Floats shuffled = shifted();
  twin::controls().shuffles = false;
  EXPECT_NE(shifted(), shuffled);
}

TEST_F(CudaTwin, GivesTheSameBitsInAnyOrderRecordedOrNot) {
  twin::controls() = {.shuffles = false, .can_record = false};
  OnGpu plain(network, options);
  const std::size_t replays = twin::counts().replays;
  find_with(plain);
  const std::span<const Detection> expected = find_with(plain);
  ASSERT_GT(expected.size(), 10);
  twin::controls() = {};
  OnGpu shuffled(network, options);
  for (int run = 0; run < 3; ++run) expect_same(find_with(shuffled), expected, 0, 0);
  EXPECT_EQ(twin::counts().replays, replays + 2);
}

TEST_F(CudaTwin, RefusesWhatCublasWould) {
  const OnDevice<float> memory(device, Floats(64));
  const auto multiply = [&](const cuda::Product& product) {
    device.multiply(product, memory.data(), memory.data(), memory.data() + 32);
    cuda::complete(device, "multiply");
  };
  multiply({2, 3, 4, 2, 4, 2});
  for (const cuda::Product& wrong :
       {cuda::Product{2, 3, 4, 1, 4, 2}, {2, 3, 4, 2, 3, 2}, {2, 3, 4, 2, 4, 1}, {2, -1, 4, 2, 4, 2}})
    EXPECT_ERROR(multiply(wrong), "CUBLAS_STATUS_INVALID_VALUE");
  EXPECT_ERROR(multiply({2, 3, 4, 2, 4, 16}), "illegal memory access");

  const OnDevice<const float*> operands(device, {memory.data(), memory.data()});
  const OnDevice<float*> results(device, {memory.data() + 32, memory.data() + 37});
  device.multiply_each({2, 3, 4, 2, 4, 2}, {operands.data(), operands.data(), results.data()}, 2);
  EXPECT_ERROR(cuda::complete(device, "multiply"), "overlap");
}

TEST_F(CudaTwin, AFrameGoesUpOnceAndOnlyBoxesComeDown) {
  OnGpu gpu(network, options);
  find_with(gpu);
  const twin::Counts before = twin::counts();
  EXPECT_EQ(before.allocated_bytes, gpu.bytes());
  const std::size_t boxes = find_with(gpu).size();
  EXPECT_EQ(twin::counts().allocations, before.allocations);
  EXPECT_NEAR(twin::counts().uploaded_bytes - before.uploaded_bytes, frame.bytes.size(), 32);
  EXPECT_EQ(twin::counts().downloaded_bytes - before.downloaded_bytes,
            sizeof(std::int32_t) + boxes * sizeof(cuda::Box));
}

TEST_F(CudaTwin, CopesWithLittleMemoryAndSaysWhenItIsTooLittle) {
  OnGpu gpu(network, options);
  twin::controls().memory_bytes = 1 << 20;
  EXPECT_ERROR(find_with(gpu), "does not fit the memory of the host twin");
  EXPECT_ERROR(find_with(gpu), "1.0 MiB is free");
  twin::controls() = {};
  gpu.prepare();
  // There is room for the network, but not for the frame.
  twin::controls().memory_bytes = gpu.bytes();
  expect_same(find_with(gpu), OnCpu(network, options).find(frame), 1e-3F, 1);
  EXPECT_LE(gpu.bytes(), twin::controls().memory_bytes);
}

}  // namespace
}  // namespace thimble::testing
