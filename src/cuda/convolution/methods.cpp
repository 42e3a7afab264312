// The GPU's algorithms behind thimble/conv.h.
#include <climits>
#include <mutex>

#include "base/arithmetic.h"
#include "base/error.h"
#include "convlib/method.h"
#include "cuda/convolution/direct.h"
#include "cuda/convolution/lowered.h"
#include "cuda/device_memory.h"
#include "thimble/experimental/cuda_conv.h"

namespace thimble::cuda {
namespace {

// Costs are those of a nominal small GPU.
constexpr double kNominalMultiplyAddsPerNs = 400;
constexpr double kGainOfTensorCores = 4;

// cuBLAS takes megabytes for each handle, so all convolutions share one, and take turns.
struct SharedDevice {
  static std::shared_ptr<SharedDevice> get() {
    static std::mutex opening;
    static std::weak_ptr<SharedDevice> open;
    const std::scoped_lock lock(opening);
    std::shared_ptr<SharedDevice> shared = open.lock();
    if (shared) return shared;
    shared = std::make_shared<SharedDevice>();
    complete(*shared->device, "start cuBLAS");
    open = shared;
    return shared;
  }

  const std::unique_ptr<Device> device = require(open_device(false));
  const std::unique_ptr<Blas> blas = open_blas(*device);
  std::mutex mutex;
};

class LoweredPlan final : public convlib::Plan {
 public:
  explicit LoweredPlan(const LoweredConvolution& convolution) : convolution_(convolution) {}

  std::size_t workspace_bytes() const override { return convolution_.workspace_bytes(); }
  std::size_t weight_bytes() const override { return (filter_floats() + convolution_.filters) * sizeof(float); }

  // Matrix kernels take columns 64 at a time.
  double cost_ns() const override {
    constexpr double kFloatsPerNs = 12;
    const int columns =
        convolution_.lowering == Lowering::mec ? most(convolution_.batch, convolution_.out_width) : convolution_.pixels;
    return convolution_.multiply_adds() * round_up(columns, 64) / columns / kNominalMultiplyAddsPerNs +
           2 * convolution_.lowered_floats() / kFloatsPerNs;
  }

  void prepare(const float* weights, std::span<const float> bias) override {
    std::vector<float> values = transposed_filters({weights, filter_floats()}, convolution_.filters,
                                                   convolution_.depth / convolution_.channels);
    values.insert(values.end(), bias.begin(), bias.end());
    has_bias_ = !bias.empty();
    shared_ = SharedDevice::get();
    const std::scoped_lock lock(shared_->mutex);
    Device& device = *shared_->device;
    weights_ = allocate(device, weight_bytes());
    device.upload(weights_.get(), values.data(), values.size() * sizeof(float));
    complete(device, "store the weights");
  }

  void run(const convlib::Call& call) override {
    const auto* filters = reinterpret_cast<const float*>(weights_.get());
    const std::scoped_lock lock(shared_->mutex);
    Device& device = *shared_->device;
    device.follow_default_stream();
    convolve(*shared_->blas, convolution_, call.input, filters, call.output, call.workspace);
    if (has_bias_) {
      shared_->blas->launch(AddBias{call.output, filters + filter_floats(), convolution_.filters},
                            static_cast<int>(convolution_.output_size()));
    }
    complete(device, "convolve");
  }

 private:
  std::size_t filter_floats() const { return static_cast<std::size_t>(convolution_.depth) * convolution_.filters; }

  const LoweredConvolution convolution_;
  std::shared_ptr<SharedDevice> shared_;
  DeviceMemory weights_;  // The filters, and then the bias.
  bool has_bias_ = false;
};

class DirectPlan final : public convlib::Plan {
 public:
  DirectPlan(const convlib::Geometry& geometry, bool uses_halves)
      : gain_(uses_halves ? kGainOfTensorCores : 1), convolution_(geometry, uses_halves) {}

  std::size_t workspace_bytes() const override { return convolution_.workspace_bytes(); }
  std::size_t weight_bytes() const override { return convolution_.weight_bytes(); }
  double cost_ns() const override { return convolution_.multiply_adds() / kNominalMultiplyAddsPerNs / gain_; }

  void prepare(const float* weights, std::span<const float> bias) override {
    device_ = require(open_device(false));
    convolution_.load(*device_, weights, bias);
  }

  void run(const convlib::Call& call) override {
    device_->follow_default_stream();
    convolution_.queue(call.input, call.output, call.workspace);
    complete(*device_, "convolve");
    if (convolution_.take_overflow())
      fail("the input has a value above {}, which is too large for half precision", kLargestHalf);
  }

 private:
  const double gain_;
  std::unique_ptr<Device> device_;
  DirectConvolution convolution_;
};

// A launch's indices and cuBLAS's leading dimensions are ints.
template <Lowering kLowering>
std::unique_ptr<convlib::Plan> plan_lowered(const convlib::Geometry& geometry, int /*threads*/) {
  const LoweredConvolution convolution{geometry, kLowering};
  if (convolution.lowered_floats() > INT_MAX || geometry.output_size() > INT_MAX) return nullptr;
  return std::make_unique<LoweredPlan>(convolution);
}

template <bool kUsesHalves>
std::unique_ptr<convlib::Plan> plan_direct(const convlib::Geometry& geometry, int /*threads*/) {
  return DirectConvolution::supports(geometry) ? std::make_unique<DirectPlan>(geometry, kUsesHalves) : nullptr;
}

constinit const convlib::Method kDirect{"direct-cuda", plan_direct<false>};
constinit const convlib::Method kHalf{"half-cuda", plan_direct<true>};
constinit const convlib::Method kMec{"mec-cuda", plan_lowered<Lowering::mec>};
constinit const convlib::Method kIm2col{"im2col-cuda", plan_lowered<Lowering::im2col>};

}  // namespace
}  // namespace thimble::cuda

std::vector<thimble::ConvAlgorithm> thimble::experimental::cuda_conv_algorithms() {
  return {ConvAlgorithm(cuda::kMec), ConvAlgorithm(cuda::kIm2col), ConvAlgorithm(cuda::kDirect)};
}

thimble::ConvAlgorithm thimble::experimental::cuda_half_conv_algorithm() { return ConvAlgorithm(cuda::kHalf); }
