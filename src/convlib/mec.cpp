#include "convlib/mec.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "conv/workers.h"

namespace thimble::convlib {
namespace {

// From this height on, a product on the packed kernels runs at full speed; see choose_batch_form().
constexpr int kTallPackedRows = 16;

class MecPlan final : public Plan {
 public:
  MecPlan(const Geometry& geometry, std::unique_ptr<Multiplier> multiplier, BatchForm form)
      : geometry_(geometry),
        multiplier_(std::move(multiplier)),
        reorders_(form == BatchForm::across_batch && geometry.batch > 1),
        run_floats_(geometry.kernel_width * geometry.channels),
        strip_floats_(run_floats_ * geometry.padded_height),
        strips_(geometry.batch * geometry.out_width),
        product_rows_(reorders_ ? strips_ : geometry.out_width) {}

  std::size_t workspace_bytes() const override {
    return checked_multiply(std::max(mec_lowered_floats(geometry_), reorders_ ? geometry_.output_size() : 0),
                            sizeof(float));
  }
  std::size_t weight_bytes() const override { return multiplier_->weight_bytes(); }
  double cost_ns() const override {
    return lower_ns() + multiplier_->cost_ns(product_count(), product_rows_) + (reorders_ ? 2 * copy_output_ns() : 0);
  }

  void prepare(const float* weights, std::span<const float> bias) override { multiplier_->prepare(weights, bias); }

  void run(const Call& call) override {
    auto* lowered = reinterpret_cast<float*>(call.workspace);
    lower(call, lowered);
    const auto view = [&](int product) -> const float* {
      const int image = product / geometry_.out_height;
      const int y = product % geometry_.out_height;
      return lowered + image * geometry_.out_width * strip_floats_ + y * geometry_.stride_y * run_floats_;
    };
    multiplier_->multiply({product_count(), product_rows_, strip_floats_, view, call.output}, call.pool);
    if (reorders_) reorder(call, lowered);
  }

 private:
  int product_count() const { return geometry_.pixels / product_rows_; }
  double lower_ns() const {
    const double runs = 1.0 * strips_ * geometry_.padded_height;
    return lowering_ns(runs, runs * static_cast<double>(run_floats_ * sizeof(float)));
  }
  double copy_output_ns() const { return lowering_ns(0, static_cast<double>(geometry_.output_size() * sizeof(float))); }

  void lower(const Call& call, float* lowered) const {
    const Geometry& g = geometry_;
    conv::Workers{call.pool}.share(strips_, lower_ns(), [&](int begin, int end, std::byte* /*workspace*/) {
      float* to = lowered + begin * strip_floats_;
      for (int strip = begin; strip < end; ++strip) {
        const int image = strip / g.out_width;
        const int x = strip % g.out_width * g.stride_x;
        for (int y = 0; y < g.padded_height; ++y, to += run_floats_) g.copy_run(call.input, image, y, x, to);
      }
    });
  }

  // Products across the batch leave the output as [y][image], and it must be [image][y]. L is no longer needed, so
  // its memory holds the copy.
  void reorder(const Call& call, float* spare) const {
    const Geometry& g = geometry_;
    const std::ptrdiff_t row_floats = std::ptrdiff_t{g.out_width} * g.filters;
    const int rows = g.batch * g.out_height;
    const conv::Workers workers{call.pool};
    workers.share(rows, copy_output_ns(), [&](int begin, int end, std::byte* /*workspace*/) {
      std::copy(call.output + begin * row_floats, call.output + end * row_floats, spare + begin * row_floats);
    });
    workers.share(rows, copy_output_ns(), [&](int begin, int end, std::byte* /*workspace*/) {
      for (int row = begin; row < end; ++row) {
        const int source = row % g.out_height * g.batch + row / g.out_height;
        std::copy_n(spare + source * row_floats, row_floats, call.output + row * row_floats);
      }
    });
  }

  const Geometry geometry_;
  const std::unique_ptr<Multiplier> multiplier_;
  const bool reorders_;
  const std::ptrdiff_t run_floats_;
  const std::ptrdiff_t strip_floats_;
  const int strips_;
  const int product_rows_;
};

std::unique_ptr<Plan> plan_packed_mec(const Geometry& geometry, int /*threads*/) {
  return make_mec(geometry, make_packed_multiplier(geometry), choose_batch_form(geometry, kTallPackedRows));
}

}  // namespace

std::size_t mec_lowered_floats(const Geometry& g) {
  return static_cast<std::size_t>(g.batch * g.out_width * g.padded_height) * g.kernel_width * g.channels;
}

BatchForm choose_batch_form(const Geometry& geometry, int tall_rows) {
  const bool pays = geometry.out_width < tall_rows && geometry.output_size() <= mec_lowered_floats(geometry);
  return pays ? BatchForm::across_batch : BatchForm::per_image;
}

std::unique_ptr<Plan> make_mec(const Geometry& geometry, std::unique_ptr<Multiplier> multiplier, BatchForm form) {
  return std::make_unique<MecPlan>(geometry, std::move(multiplier), form);
}

constinit const Method kMec{"mec", plan_packed_mec};

}  // namespace thimble::convlib
