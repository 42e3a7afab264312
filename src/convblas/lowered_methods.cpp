// The two algorithms that the MEC paper compares: each lowers the whole batch, and leaves the rest to BLAS.
#include <limits>

#include "base/arithmetic.h"
#include "conv/workers.h"
#include "convblas/blas.h"
#include "convlib/mec.h"

namespace thimble::convblas {
namespace {

using convlib::Call;
using convlib::Geometry;
using convlib::Plan;

constexpr int kTallBlasRows = 40;

// A row of the matrix for each output pixel, and then one product.
class Im2colPlan final : public Plan {
 public:
  explicit Im2colPlan(const Geometry& geometry) : geometry_(geometry), multiplier_(make_blas_multiplier(geometry)) {}

  std::size_t workspace_bytes() const override { return sizeof(float) * geometry_.pixels * geometry_.depth; }
  std::size_t weight_bytes() const override { return multiplier_->weight_bytes(); }
  double cost_ns() const override { return lower_ns() + multiplier_->cost_ns(1, geometry_.pixels); }

  void prepare(const float* weights, std::span<const float> bias) override { multiplier_->prepare(weights, bias); }

  void run(const Call& call) override {
    auto* lowered = reinterpret_cast<float*>(call.workspace);
    conv::Workers{call.pool}.share(geometry_.pixels, lower_ns(), [&](int begin, int end, std::byte* /*workspace*/) {
      lower(call.input, begin, end, lowered + static_cast<std::size_t>(begin) * geometry_.depth);
    });
    const auto whole = [&](int /*product*/) -> const float* { return lowered; };
    multiplier_->multiply({1, geometry_.pixels, geometry_.depth, whole, call.output}, call.pool);
  }

 private:
  double lower_ns() const {
    const double runs = 1.0 * geometry_.pixels * geometry_.kernel_height;
    return convlib::lowering_ns(runs, static_cast<double>(workspace_bytes()));
  }

  void lower(const float* input, int begin, int end, float* to) const {
    const Geometry& g = geometry_;
    for (int pixel = begin; pixel < end; ++pixel) {
      const int row = pixel / g.out_width;
      const int image = row / g.out_height;
      const int top = row % g.out_height * g.stride_y;
      const int left = pixel % g.out_width * g.stride_x;
      for (int y = top; y < top + g.kernel_height; ++y, to += g.kernel_width * g.channels) {
        g.copy_run(input, image, y, left, to);
      }
    }
  }

  const Geometry geometry_;
  const std::unique_ptr<convlib::Multiplier> multiplier_;
};

std::unique_ptr<Plan> plan_im2col(const Geometry& geometry, int /*threads*/) {
  return std::make_unique<Im2colPlan>(geometry);
}

std::unique_ptr<Plan> plan_mec(const Geometry& g, int /*threads*/) {
  // BLAS takes the leading dimension as an int.
  if (1.0 * g.padded_height * g.kernel_width * g.channels > std::numeric_limits<int>::max()) return nullptr;
  return convlib::make_mec(g, make_blas_multiplier(g), convlib::choose_batch_form(g, kTallBlasRows));
}

}  // namespace

constinit const convlib::Method kIm2col{"im2col-blas", plan_im2col};
constinit const convlib::Method kMec{"mec-blas", plan_mec};

}  // namespace thimble::convblas
