// That the twin is as strict as it claims, and what only its counts can show.
#include "cuda/twin.h"

#include "cuda/convolution/blas.h"
#include "cuda/fixture.h"
#include "cuda/generated.h"
#include "support/errors.h"
#include "tasks/device_check.h"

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
    cuda::Rearrange shift{.input = {{sizeof(float)}, {1}}, .output = {{0}, {1}}};
    shift.axes.extents[0] = 1000;
    device.launch(shift, {{reinterpret_cast<std::byte*>(values.data())}});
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
  const std::unique_ptr<cuda::Blas> blas = cuda::open_blas(device);
  const OnDevice<float> memory(device, Floats(64));
  const auto multiply = [&](const cuda::Product& product) {
    blas->multiply(product, memory.data(), memory.data(), memory.data() + 32);
    cuda::complete(device, "multiply");
  };
  multiply({2, 3, 4, 2, 4, 2});
  for (const cuda::Product& wrong :
       {cuda::Product{2, 3, 4, 1, 4, 2}, {2, 3, 4, 2, 3, 2}, {2, 3, 4, 2, 4, 1}, {2, -1, 4, 2, 4, 2}})
    EXPECT_ERROR(multiply(wrong), "CUBLAS_STATUS_INVALID_VALUE");
  EXPECT_ERROR(multiply({2, 3, 4, 2, 4, 16}), "illegal memory access");

  const OnDevice<const float*> operands(device, {memory.data(), memory.data()});
  const OnDevice<float*> results(device, {memory.data() + 32, memory.data() + 37});
  blas->multiply_each({2, 3, 4, 2, 4, 2}, {operands.data(), operands.data(), results.data()}, 2);
  EXPECT_ERROR(cuda::complete(device, "multiply"), "overlap");
}

TEST_F(CudaTwin, AFrameGoesUpOnceAndNoTensorComesDown) {
  OnGpu gpu(network, options);
  find_with(gpu);
  const twin::Counts before = twin::counts();
  EXPECT_EQ(before.allocated_bytes, gpu.bytes());
  EXPECT_FALSE(find_with(gpu).empty());
  EXPECT_EQ(twin::counts().allocations, before.allocations);
  EXPECT_NEAR(twin::counts().uploaded_bytes - before.uploaded_bytes, frame.bytes.size(), 32);
  EXPECT_EQ(twin::counts().downloaded_bytes, before.downloaded_bytes);
}

TEST_F(CudaTwin, CopesWithLittleMemoryAndSaysWhenItIsTooLittle) {
  OnGpu gpu(network, options);
  twin::controls().memory_bytes = 1 << 16;
  EXPECT_ERROR(find_with(gpu), "does not fit the memory of the host twin");
  EXPECT_ERROR(find_with(gpu), "64.0 KiB is free");
  twin::controls() = {};
  gpu.prepare();
  // There is room for the network, but not for the frame.
  twin::controls().memory_bytes = gpu.bytes();
  expect_same(find_with(gpu), OnCpu(network, options).find(frame), 1e-3F, 1);
  EXPECT_LE(gpu.bytes(), twin::controls().memory_bytes);
}

TEST_F(CudaTwin, AnyDeviceMeansTheCpuForANetworkThatTheGpuHasNoRoomFor) {
  twin::controls().memory_bytes = 1 << 16;
  tasks::DetectTask task(tasks::context_on(thimble_cuda_plugin, {.threads = 1, .device = Device::any}), network,
                         options);
  EXPECT_FALSE(task.session().is_on_device());
  expect_same(task.find(frame), OnCpu(network, options).find(frame), 0, 0);
}

TEST_F(CudaTwin, AGpuWithoutTensorCoresTakesHalfPrecisionAsFull) {
  twin::controls().has_tensor_cores = false;
  OnGpu full(network, options);
  expect_same(OnGpu(network, options, 0, Precision::half).find(frame), find_with(full), 0, 0);
}

TEST_F(CudaTwin, ABatchTakesNoMoreLaunchesOfLayersThanOnePicture) {
  OnGpu gpu(model::make_network("generated", random_yolov5(32, 8, 2)), options);
  std::size_t before = twin::counts().launches;
  find_with(gpu);
  constexpr std::size_t kForEachPicture = 4;  // Fitting it, and the three of the gate.
  const std::size_t layers = twin::counts().launches - before - kForEachPicture;
  // 60 convolutions and 3 pools, less one for each of the 8 pairs that read the same input.
  EXPECT_EQ(layers, 55);
  std::vector<tasks::PictureSource> sources(5, frame);
  before = twin::counts().launches;
  ASSERT_EQ(gpu.task.run_ahead(sources), 5);
  for (const tasks::PictureSource& source : sources) gpu.find(source);
  EXPECT_EQ(twin::counts().launches - before, layers + 5 * kForEachPicture);
}

template <class Kernel>
bool is(const cuda::Kernel& kernel, const cuda::Launch& /*launch*/) {
  return std::holds_alternative<Kernel>(kernel);
}

TEST_F(CudaTwin, TheCheckAtLoadNamesAKernelThatFails) {
  const auto check_without = [](const decltype(twin::Controls::skips)& skips) {
    twin::controls().skips = skips;
    tasks::check_engine(on_gpu(Precision::half));
  };
  EXPECT_ERROR(check_without(is<cuda::Rearrange>), "kernel for rearranging");
  EXPECT_ERROR(check_without(is<cuda::Combine>), "kernel for broadcasting");
  EXPECT_ERROR(check_without(is<cuda::SoftmaxLines>), "kernel for softmax");
  EXPECT_ERROR(check_without(is<cuda::MultiplyMatrices>), "kernel for matrix product");
  EXPECT_ERROR(check_without(is<cuda::Sample>), "kernel for changing layouts");
  EXPECT_ERROR(check_without(is<cuda::ToPlanes>), "kernel for changing layouts");
  EXPECT_ERROR(check_without(is<cuda::Pool>), "kernel for pool");
  EXPECT_ERROR(check_without(is<cuda::PoolImages>), "kernel for global pool");
  EXPECT_ERROR(check_without(is<cuda::ConvolveGroups>), "kernel for depthwise convolution");
  EXPECT_ERROR(check_without(is<cuda::FitPicture>), "kernel for fitting a picture");
  EXPECT_ERROR(check_without(is<cuda::FindCells>), "a head's gate");
  EXPECT_ERROR(check_without(is<cuda::GatherCells>), "a head's gate");
  EXPECT_ERROR(check_without([](const cuda::Kernel& kernel, const cuda::Launch& launch) {
                 return is<cuda::Convolve>(kernel, launch) && launch.tile == 3;
               }),
               "kernel for convolution (tensor cores 32x64)");
  EXPECT_ERROR(check_without([](const cuda::Kernel& kernel, const cuda::Launch& /*launch*/) {
                 const auto* layer = std::get_if<cuda::Convolve>(&kernel);
                 return layer != nullptr && layer->scales >= 0;
               }),
               "kernel for 8-bit convolution");
}

}  // namespace
}  // namespace thimble::testing
