// The definition of convolution as loops, summed in double and rounded once: the oracle for the other algorithms.
#include <algorithm>
#include <vector>

#include "conv/workers.h"
#include "convlib/method.h"

namespace thimble::convlib {
namespace {

class PlainPlan final : public Plan {
 public:
  explicit PlainPlan(const Geometry& geometry) : geometry_(geometry) {}

  std::size_t workspace_bytes() const override { return 0; }
  std::size_t weight_bytes() const override { return sizeof(float) * geometry_.depth * geometry_.filters; }
  // Dearer than anything else, even for the smallest shapes: it is there to be asked for by name.
  double cost_ns() const override { return 1e6 + 100 * geometry_.multiply_adds(); }

  void prepare(const float* weights, std::span<const float> bias) override {
    weights_.assign(weights, weights + weight_bytes() / sizeof(float));
    bias_.resize(geometry_.filters);
    std::ranges::copy(bias, bias_.begin());
  }

  void run(const Call& call) override {
    const Geometry& g = geometry_;
    conv::Workers{call.pool}.share(g.pixels, g.multiply_adds(), [&](int begin, int end, std::byte* /*workspace*/) {
      float* out = call.output + static_cast<std::size_t>(begin) * g.filters;
      for (int pixel = begin; pixel < end; ++pixel) {
        const int row = pixel / g.out_width;
        for (int filter = 0; filter < g.filters; ++filter) {
          *out++ = value(call.input, row / g.out_height, row % g.out_height, pixel % g.out_width, filter);
        }
      }
    });
  }

 private:
  float value(const float* input, int image, int y, int x, int filter) const {
    const Geometry& g = geometry_;
    const int taps = g.kernel_height * g.kernel_width;
    const float* weights = weights_.data() + static_cast<std::size_t>(filter) * g.depth;
    double sum = bias_[filter];
    for (int ky = 0; ky < g.kernel_height; ++ky) {
      for (int kx = 0; kx < g.kernel_width; ++kx, ++weights) {
        const float* pixel = g.padded_pixel(input, image, y * g.stride_y + ky, x * g.stride_x + kx);
        if (pixel == nullptr) continue;
        for (int c = 0; c < g.channels; ++c) sum += static_cast<double>(pixel[c]) * weights[c * taps];
      }
    }
    return static_cast<float>(sum);
  }

  const Geometry geometry_;
  std::vector<float> weights_;
  std::vector<float> bias_;
};

std::unique_ptr<Plan> plan_plain(const Geometry& geometry, int /*threads*/) {
  return std::make_unique<PlainPlan>(geometry);
}

}  // namespace

constinit const Method kPlain{"plain", plan_plain};

}  // namespace thimble::convlib
