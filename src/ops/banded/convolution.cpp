// Convolutions, and matrix products with constant weights, which are convolutions of a single row.
#include "ops/banded/stage_visitor.h"

namespace thimble::ops {
namespace {

std::unique_ptr<conv::Algorithm> make_algorithm(const conv::Problem& problem, conv::Layout layout,
                                                const kernels::KernelSet& kernels) {
  if (layout == conv::Layout::panels) return conv::make_direct(problem, kernels);
  if (layout == conv::Layout::depthwise) return conv::make_depthwise(problem, kernels);
  return conv::make_winograd(problem, layout, kernels);
}

class Convolution final : public ImageStage {
 public:
  Convolution(conv::Problem problem, std::span<const WeightSpec> weights, std::vector<float> bias,
              const kernels::KernelSet& kernels)
      : ImageStage(problem.output, kernels), problem_(std::move(problem)), bias_(std::move(bias)) {
    const conv::Filters& filters = problem_.filters;
    bias_.reserve(filters.outputs + kernels::kPanel);
    bias_.resize(filters.outputs + kernels::kPanel);
    read(problem_.input, problem_.y, filters.height);
    multiply_adds = 1.0 * rows() * output().width * filters.outputs * static_cast<double>(filters.floats_each());
    variants.reserve(weights.size());
    for (const WeightSpec& spec : weights) {
      const conv::Algorithm& algorithm = *algorithms_.emplace_back(make_algorithm(problem_, spec.layout, kernels));
      variants.push_back(
          {algorithm.name(), algorithm.cost(), algorithm.workspace_bytes(), algorithm.row_multiple(), {spec}});
    }
  }

  void run(conv::Rows rows, const Context& context) const override {
    const auto finish_patch = [&](const conv::Patch& patch) { finish(context.table, patch); };
    algorithms_[context.variant]->run(
        rows, {context.table, context.floats(0), bias_.data(), finish_patch, clamp_ ? &*clamp_ : nullptr},
        context.workers);
  }

  bool describe(StageVisitor& visitor) const override {
    visitor.convolution(problem_, bias_, clamp_ ? &*clamp_ : nullptr);
    return true;
  }

 private:
  bool absorb(const kernels::Clamp& clamp) override {
    if (clamp_) return false;
    clamp_ = clamp;
    return true;
  }

  const conv::Problem problem_;
  std::vector<float> bias_;
  std::optional<kernels::Clamp> clamp_;
  std::vector<std::unique_ptr<conv::Algorithm>> algorithms_;
};

}  // namespace

ImageStagePtr make_convolution(conv::Problem problem, std::span<const WeightSpec> weights, std::vector<float> bias,
                               const kernels::KernelSet& kernels) {
  return std::make_unique<Convolution>(std::move(problem), weights, std::move(bias), kernels);
}

}  // namespace thimble::ops
