// The twelve MEC layers: thimble's two lowerings on NHWC, and cuDNN's algorithms on NCHW, which its Winograd and FFT
// need. All are true float32, no reordering is timed, and every result is compared with the first.
#ifdef THIMBLE_HAS_CUDNN
#include <cudnn.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "../conv/layers.h"
#include "bench.h"
#include "cuda/convolution/direct.h"
#include "cuda/convolution/lowered.h"
#include "support/test_graph.h"

namespace thimble::bench {
namespace {

using testing::Floats;
using testing::OnDevice;

constexpr double kTurnMs = 5;

struct Contender {
  std::size_t workspace_bytes = 0;
  std::function<void(std::byte* workspace)> run;  // Empty if it does not support the layer.
  bool is_peer = false;
};

// The batch repeats one image, so that it is quick to make and to check.
struct Operands {
  Operands(cuda::Device& on, const ConvShape& shape)
      : device(on),
        geometry(shape),
        image(testing::as_floats(testing::Dice(1).tensor({shape.height, shape.width, shape.channels}))),
        weights(testing::as_floats(testing::Dice(2).tensor({shape.filters, geometry.depth}))),
        output(device, shape.output_floats()) {}

  std::shared_ptr<OnDevice<float>> batch_of(const Floats& one) const {
    auto batch = std::make_shared<OnDevice<float>>(device, one.size() * geometry.batch);
    for (int i = 0; i < geometry.batch; ++i)
      device.upload(batch->data() + i * one.size(), one.data(), one.size() * sizeof(float));
    return batch;
  }

  cuda::Device& device;
  const convlib::Geometry geometry;
  const Floats image;
  const Floats weights;
  const OnDevice<float> output;
};

Floats transposed(const Floats& matrix, std::size_t rows) { return cuda::transposed_filters(matrix, rows, 1); }

void add_thimble(const Operands& o, std::vector<Contender>& contenders) {
  const convlib::Geometry& g = o.geometry;
  const auto input = o.batch_of(o.image);
  const auto filters =
      std::make_shared<OnDevice<float>>(o.device, cuda::transposed_filters(o.weights, g.filters, g.depth / g.channels));
  const std::shared_ptr<cuda::Blas> blas = cuda::open_blas(o.device);
  cuda::complete(o.device, "start cuBLAS");
  for (const cuda::Lowering lowering : {cuda::Lowering::mec, cuda::Lowering::im2col}) {
    const cuda::LoweredConvolution convolution{g, lowering};
    Contender& contender = contenders.emplace_back(Contender{convolution.workspace_bytes()});
    if (convolution.lowered_floats() > INT32_MAX) continue;
    contender.run = [=, &o](std::byte* workspace) {
      cuda::convolve(*blas, convolution, input->data(), filters->data(), o.output.data(), workspace);
    };
  }
  for (const bool uses_halves : {false, true}) {
    const bool can_run = !uses_halves || o.device.traits().has_tensor_cores;
    const auto direct = can_run && cuda::DirectConvolution::supports(g)
                            ? std::make_shared<cuda::DirectConvolution>(g, uses_halves)
                            : nullptr;
    Contender& contender = contenders.emplace_back(Contender{direct ? direct->workspace_bytes() : 0});
    if (!direct) continue;
    direct->load(o.device, o.weights.data(), {});
    contender.run = [=, &o](std::byte* workspace) { direct->queue(input->data(), o.output.data(), workspace); };
  }
}

#ifdef THIMBLE_HAS_CUDNN
void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) fail("cuDNN: {}", cudnnGetErrorString(status));
}

template <class T>
std::shared_ptr<T> owned(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) {
  T* object = nullptr;
  check(create(&object));
  return {object, destroy};
}

void add_cudnn(const Operands& o, std::vector<Contender>& contenders) {
  const convlib::Geometry& g = o.geometry;
  const auto handle = owned(cudnnCreate, cudnnDestroy);
  const auto x = owned(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  const auto y = owned(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  const auto w = owned(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  const auto window = owned(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  check(cudnnSetStream(handle.get(), o.device.stream()));
  check(
      cudnnSetTensor4dDescriptor(x.get(), CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, g.batch, g.channels, g.height, g.width));
  check(cudnnSetTensor4dDescriptor(y.get(), CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, g.batch, g.filters, g.out_height,
                                   g.out_width));
  check(cudnnSetFilter4dDescriptor(w.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, g.filters, g.channels, g.kernel_height,
                                   g.kernel_width));
  check(cudnnSetConvolution2dDescriptor(window.get(), 0, 0, g.stride_y, g.stride_x, 1, 1, CUDNN_CROSS_CORRELATION,
                                        CUDNN_DATA_FLOAT));
  check(cudnnSetConvolutionMathType(window.get(), CUDNN_FMA_MATH));
  const auto input = o.batch_of(transposed(o.image, o.image.size() / g.channels));
  const auto filters = std::make_shared<OnDevice<float>>(o.device, o.weights);
  for (const cudnnConvolutionFwdAlgo_t algorithm :
       {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
        CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, CUDNN_CONVOLUTION_FWD_ALGO_FFT,
        CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING}) {
    Contender& contender = contenders.emplace_back(Contender{.is_peer = true});
    if (cudnnGetConvolutionForwardWorkspaceSize(handle.get(), x.get(), w.get(), window.get(), y.get(), algorithm,
                                                &contender.workspace_bytes) != CUDNN_STATUS_SUCCESS)
      continue;
    contender.run = [=, &o, bytes = contender.workspace_bytes](std::byte* workspace) {
      const float one = 1;
      const float zero = 0;
      check(cudnnConvolutionForward(handle.get(), &one, x.get(), input->data(), w.get(), filters->data(), window.get(),
                                    algorithm, workspace, bytes, &zero, y.get(), o.output.data()));
    };
  }
}

std::string peer_columns() {
  return format(
      " cuDNN {} implicit GEMM | Winograd | Winograd, not fused | FFT | FFT, tiled "
      "|\n|---|--:|--:|--:|--:|--:|--:|--:|",
      cudnnGetVersion());
}
#else
void add_cudnn(const Operands& /*operands*/, std::vector<Contender>& /*contenders*/) {}
std::string peer_columns() { return " (cuDNN was not found)\n|---|--:|--:|"; }
#endif

// Of the batch's last image, as NHWC.
Floats result_of(const Operands& o, const Contender& contender, std::byte* workspace) {
  Floats values(o.geometry.output_size() / o.geometry.batch, NAN);
  float* last = o.output.data() + o.geometry.output_size() - values.size();
  o.device.upload(last, values.data(), values.size() * sizeof(float));
  contender.run(workspace);
  o.device.download(values.data(), last, values.size() * sizeof(float));
  cuda::complete(o.device, "convolve");
  return contender.is_peer ? transposed(values, o.geometry.filters) : values;
}

bool agree(const Floats& a, const Floats& b) {
  constexpr float kTolerance = 0.1F;  // Outputs are between 1 and 100 in size, and halves round their terms.
  return std::equal(a.begin(), a.end(), b.begin(), [](float x, float y) { return std::abs(x - y) <= kTolerance; });
}

std::string time_layer(cuda::Device& device, const ConvShape& shape) {
  const Operands operands(device, shape);
  std::vector<Contender> contenders;
  add_thimble(operands, contenders);
  add_cudnn(operands, contenders);
  std::size_t most_bytes = 1;
  for (Contender& contender : contenders) {
    if (contender.workspace_bytes > device.free_bytes() / 2) contender.run = nullptr;
    if (contender.run) most_bytes = std::max(most_bytes, contender.workspace_bytes);
  }
  const OnDevice<std::byte> workspace(device, most_bytes);

  Floats expected;
  std::vector<std::function<void()>> runs;
  for (Contender& contender : contenders) {
    if (!contender.run) continue;
    try {
      const Floats values = result_of(operands, contender, workspace.data());
      if (expected.empty()) expected = values;
      if (!agree(values, expected)) fail("the results differ");
    } catch (const Error& error) {
      if (!contender.is_peer) throw;
      std::fprintf(stderr, "warning: column %td is left out: %s\n", &contender - contenders.data() + 1, error.what());
      contender.run = nullptr;
      continue;
    }
    runs.emplace_back([&] { contender.run(workspace.data()); });
  }
  const std::vector<Timing> timings = time_in_turns(device, runs, kTurnMs);
  std::string cells;
  auto timing = timings.begin();
  for (const Contender& contender : contenders) {
    const double mebibytes = static_cast<double>(contender.workspace_bytes) / (1 << 20);
    cells += contender.run ? format(" {:.3f} / {:.1f} |", timing++->wall_ms, mebibytes) : " - |";
  }
  return cells;
}

}  // namespace

void time_convolutions(cuda::Device& device, int batch) {
  print_line(format("\nBatch {}: ms / MiB of workspace. A dash is unsupported or too large.\n", batch));
  print_line("| Layer | `mec-cuda` | `im2col-cuda` | `direct-cuda` | `half-cuda` |" + peer_columns());
  for (const Layer& layer : kLayers)
    print_line(format("| cv{} |{}", &layer - kLayers + 1, time_layer(device, shape_of(layer, batch, layer.stride))));
}

}  // namespace thimble::bench
