#include "cuda/conv_methods.h"

#include <climits>
#include <mutex>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "convlib/method.h"
#include "cuda/device_memory.h"
#include "thimble/experimental/cuda_conv.h"

namespace thimble::cuda {
namespace {

// cuBLAS takes megabytes for each handle, so all convolutions share one, and take turns.
struct SharedDevice {
  static std::shared_ptr<SharedDevice> get() {
    static std::mutex opening;
    static std::weak_ptr<SharedDevice> open;
    const std::scoped_lock lock(opening);
    std::shared_ptr<SharedDevice> shared = open.lock();
    if (!shared) open = shared = std::make_shared<SharedDevice>();
    return shared;
  }

  const std::unique_ptr<Device> device = require(open_device(false));
  std::mutex mutex;
};

class LoweredPlan final : public convlib::Plan {
 public:
  LoweredPlan(const convlib::Geometry& geometry, const Convolution& convolution)
      : geometry_(geometry), convolution_(convolution) {}

  std::size_t workspace_bytes() const override { return convolution_.workspace_bytes(); }
  std::size_t weight_bytes() const override { return (filter_floats() + geometry_.filters) * sizeof(float); }

  // For a nominal small GPU, whose matrix kernels take columns 64 at a time.
  double cost_ns() const override {
    constexpr double kMultiplyAddsPerNs = 400;
    constexpr double kFloatsPerNs = 12;
    const int columns =
        convolution_.lowering == Lowering::mec ? most(geometry_.batch, geometry_.out_width) : geometry_.pixels;
    return geometry_.multiply_adds() * round_up(columns, 64) / columns / kMultiplyAddsPerNs +
           2 * convolution_.lowered_floats() / kFloatsPerNs;
  }

  void prepare(const float* weights, std::span<const float> bias) override {
    std::vector<float> values =
        transposed_filters({weights, filter_floats()}, geometry_.filters, geometry_.depth / geometry_.channels);
    values.insert(values.end(), bias.begin(), bias.end());
    has_bias_ = !bias.empty();
    shared_ = SharedDevice::get();
    const std::scoped_lock lock(shared_->mutex);
    Device& device = *shared_->device;
    weights_ = try_allocate(device, weight_bytes());
    if (!weights_) fail("the {} has no room for {} of weights", device.name(), format_byte_size(weight_bytes()));
    device.upload(weights_.get(), values.data(), values.size() * sizeof(float));
    complete(device, "store the weights");
  }

  void run(const convlib::Call& call) override {
    const convlib::Geometry& g = geometry_;
    const auto* filters = reinterpret_cast<const float*>(weights_.get());
    const Image input = Image::packed(const_cast<float*>(call.input), g.height, g.width, g.channels);
    const std::scoped_lock lock(shared_->mutex);
    Device& device = *shared_->device;
    device.follow_default_stream();
    convolve(device, convolution_, {&input, 1}, filters, call.output, call.workspace);
    if (has_bias_) {
      device.launch(Finish{Target(Image::packed(call.output, 1, g.pixels, g.filters)), filters + filter_floats()},
                    static_cast<int>(g.output_size()));
    }
    complete(device, "convolve");
  }

 private:
  std::size_t filter_floats() const { return static_cast<std::size_t>(geometry_.depth) * geometry_.filters; }

  const convlib::Geometry geometry_;
  const Convolution convolution_;
  std::shared_ptr<SharedDevice> shared_;
  DeviceMemory weights_;  // The filters, and then the bias.
  bool has_bias_ = false;
};

// A launch's indices and cuBLAS's leading dimensions are ints.
template <Lowering kLowering>
std::unique_ptr<convlib::Plan> plan_lowered(const convlib::Geometry& geometry, int /*threads*/) {
  const Convolution convolution = convolution_of(geometry, kLowering);
  if (convolution.lowered_floats() > INT_MAX || geometry.output_size() > INT_MAX) return nullptr;
  return std::make_unique<LoweredPlan>(geometry, convolution);
}

constinit const convlib::Method kMec{"mec-cuda", plan_lowered<Lowering::mec>};
constinit const convlib::Method kIm2col{"im2col-cuda", plan_lowered<Lowering::im2col>};

}  // namespace

Convolution convolution_of(const convlib::Geometry& g, Lowering lowering) {
  const Slide y{g.kernel_height, g.stride_y, 1, g.pad_top};
  const Slide x{g.kernel_width, g.stride_x, 1, g.pad_left};
  return {lowering, g.batch, g.channels, g.filters, g.out_height, g.out_width, y, x, g.out_height};
}

}  // namespace thimble::cuda

std::vector<thimble::ConvAlgorithm> thimble::experimental::cuda_conv_algorithms() {
  return {ConvAlgorithm(cuda::kMec), ConvAlgorithm(cuda::kIm2col)};
}
