// The C interface at 640 x 640: preprocessing beside the usual chain of NPP calls, and postprocessing.
#include <cuda_runtime_api.h>
#ifdef THIMBLE_HAS_NPP
#include <nppi.h>
#endif

#include <algorithm>
#include <cmath>

#include "bench.h"
#include "support/test_graph.h"
#include "thimble/experimental/cuda_frames.h"

namespace thimble::bench {
namespace {

using testing::Floats;
using testing::OnDevice;

constexpr int kSide = 640;
constexpr int kPixels = kSide * kSide;
constexpr double kTurnMs = 10;

void check(const char* fault) {
  if (fault != nullptr) fail("{}", fault);
}

#ifdef THIMBLE_HAS_NPP
// Resize, constant border, divide, and packed to planar. The division needs floats, which takes a fifth call.
std::function<void()> npp_chain(cuda::Device& device, const thimble_cuda_picture& picture,
                                const thimble_cuda_letterbox& box, float* output) {
  NppStreamContext context{.hStream = device.stream(), .nStreamFlags = cudaStreamNonBlocking};
  cudaDeviceProp gpu{};
  cudaGetDevice(&context.nCudaDeviceId);
  cudaGetDeviceProperties(&gpu, context.nCudaDeviceId);
  context.nMultiProcessorCount = gpu.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = gpu.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = gpu.maxThreadsPerBlock;
  context.nSharedMemPerBlock = gpu.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = gpu.major;
  context.nCudaDevAttrComputeCapabilityMinor = gpu.minor;
  const auto resized = std::make_shared<OnDevice<Npp8u>>(device, 3 * kPixels);
  const auto bordered = std::make_shared<OnDevice<Npp8u>>(device, 3 * kPixels);
  const auto floats = std::make_shared<OnDevice<float>>(device, 3 * kPixels);
  return [=] {
    constexpr NppiSize kInput{kSide, kSide};
    constexpr Npp8u kBorder[] = {114, 114, 114};
    constexpr Npp32f kDivisors[] = {255, 255, 255};
    constexpr int kRow = 3 * kSide;
    constexpr int kFloat = sizeof(float);
    const NppiSize size{box.resized_width, box.resized_height};
    Npp32f* const planes[] = {output, output + kPixels, output + 2 * kPixels};
    for (const NppStatus status :
         {nppiResize_8u_C3R_Ctx(static_cast<const Npp8u*>(picture.data), static_cast<int>(picture.pitch_bytes),
                                {picture.width, picture.height}, {0, 0, picture.width, picture.height}, resized->data(),
                                kRow, size, {0, 0, size.width, size.height}, NPPI_INTER_LINEAR, context),
          nppiCopyConstBorder_8u_C3R_Ctx(resized->data(), kRow, size, bordered->data(), kRow, kInput, box.top, box.left,
                                         kBorder, context),
          nppiConvert_8u32f_C3R_Ctx(bordered->data(), kRow, floats->data(), kRow * kFloat, kInput, context),
          nppiDivC_32f_C3IR_Ctx(kDivisors, floats->data(), kRow * kFloat, kInput, context),
          nppiCopy_32f_C3P3R_Ctx(floats->data(), kRow * kFloat, planes, kSide * kFloat, kInput, context)}) {
      if (status < 0) fail("NPP failed with status {}", static_cast<int>(status));
    }
  };
}
#else
std::function<void()> npp_chain(cuda::Device& /*device*/, const thimble_cuda_picture& /*picture*/,
                                const thimble_cuda_letterbox& /*box*/, float* /*output*/) {
  return nullptr;
}
#endif

void time_preprocessing(cuda::Device& device, int width, int height) {
  // Smooth, because NPP places its samples a fraction of a pixel differently.
  std::vector<std::uint8_t> samples(std::size_t{3} * width * height);
  for (int i = 0; i < std::ssize(samples); ++i)
    samples[i] = static_cast<std::uint8_t>(i / 3 % width * 100 / width + i / 3 / width * 100 / height + i % 3 * 25);
  const OnDevice<std::uint8_t> source(device, samples);
  const OnDevice<float> ours(device, std::size_t{3} * kPixels);
  const OnDevice<float> theirs(device, std::size_t{3} * kPixels);
  thimble_cuda_letterbox box;
  check(thimble_cuda_fit_letterbox(width, height, kSide, kSide, THIMBLE_CUDA_CENTRE, &box));
  const thimble_cuda_input input{ours.data(), 0, 0, {1 / 255.0F, 1 / 255.0F, 1 / 255.0F}, {}, 114};
  const thimble_cuda_picture rgb{THIMBLE_CUDA_RGB, width, height, source.data(), std::size_t{3} * width};
  const thimble_cuda_picture nv12{THIMBLE_CUDA_NV12, width, height, source.data(), std::size_t{1} * width};
  std::vector<std::function<void()>> runs;
  for (const thimble_cuda_picture* picture : {&nv12, &rgb})
    runs.emplace_back([&, picture] { check(thimble_cuda_preprocess(picture, &box, &input, device.stream())); });
  const std::function<void()> peer = npp_chain(device, rgb, box, theirs.data());
  if (peer) runs.push_back(peer);

  const std::vector<Timing> timings = time_in_turns(device, runs, kTurnMs);
  print_line(format("| {} x {} | {:.1f} | {:.1f} | {} |", width, height, 1e3 * timings[0].wall_ms,
                    1e3 * timings[1].wall_ms, peer ? format("{:.1f}", 1e3 * timings[2].wall_ms) : "not found"));
  const auto is_close = [](float a, float b) { return std::abs(a - b) < 2.5F / 255; };
  if (peer && !std::ranges::equal(ours.fetch(), theirs.fetch(), is_close)) fail("NPP gives another result");
}

void time_postprocessing(cuda::Device& device, int candidates) {
  const thimble_cuda_head head{THIMBLE_CUDA_YOLOV5, 25200, 80, 0.25F, 0.45F, 300};
  constexpr int kFields = 85;
  constexpr int kObjects = 12;
  testing::Dice dice(1);
  Floats output(std::size_t{kFields} * head.predictions);
  for (int i = 0; i < candidates; ++i) {
    float* row = &output[i * (head.predictions / candidates) * kFields];
    const auto centre = static_cast<float>(50 * (1 + i % kObjects));
    std::ranges::copy(Floats{centre + dice.real(-4, 4), centre + dice.real(-4, 4), 90, 90, dice.real(0.5F, 1)}, row);
    row[5 + i % kObjects] = 0.9F;
  }
  std::size_t bytes = 0;
  check(thimble_cuda_workspace_bytes(&head, &bytes));
  const OnDevice<float> values(device, output);
  const OnDevice<char> workspace(device, bytes);
  const OnDevice<thimble_cuda_box> boxes(device, head.max_detections);
  const OnDevice<std::int32_t> count(device, 1);
  const auto run = [&] {
    check(thimble_cuda_postprocess(&head, values.data(), nullptr, workspace.data(), bytes, boxes.data(), count.data(),
                                   device.stream()));
  };
  const double ms = time_in_turns(device, {run}, kTurnMs)[0].wall_ms;
  print_line(format("| {} | {} | {:.0f} | {:.1f} |", candidates, count.fetch()[0], 1e3 * ms,
                    static_cast<double>(bytes) / (1 << 20)));
}

}  // namespace

void time_frames(cuda::Device& device) {
  print_line("\n| Candidates of 25,200 | Boxes | Microseconds | Workspace, MiB |\n|--:|--:|--:|--:|");
  for (const int candidates : {0, 200, 25200}) time_postprocessing(device, candidates);
  print_line("\n| Preprocessing, microseconds | From NV12 | From RGB | NPP, from RGB |\n|---|--:|--:|--:|");
  for (const int height : {720, 1080, 2160}) time_preprocessing(device, height / 9 * 16, height);
}

}  // namespace thimble::bench
