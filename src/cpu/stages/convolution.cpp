// Convolutions, and matrix products with constant weights. The stage offers a method for each layout that its weights
// could have, and conv/ has the algorithm for each. A 3 x 3 layer of stride 1 from 128 channels to 128 offers:
//
//   direct      576 KiB of weights   any band
//   winograd2   1 MiB                bands of even rows; 2.25 times fewer multiplications
//   winograd4   2.25 MiB             bands in multiples of 4 rows; 4 times fewer
//
// The algorithm hands back each patch of output as soon as it is complete, and the epilogue runs on it then.
#include <optional>

#include "cpu/stages/image_stage.h"

namespace thimble::cpu {
namespace {

// An algorithm, by the layout that it computes with, and the block that it reads.
struct Way {
  conv::Layout layout;
  program::WeightSpec weights;
};

std::unique_ptr<conv::Algorithm> make_algorithm(const conv::Problem& problem, const Way& way,
                                                const kernels::KernelSet& kernels) {
  if (way.layout == conv::Layout::panels) return conv::make_direct(problem, kernels, way.weights.encoding);
  if (way.layout == conv::Layout::depthwise) return conv::make_depthwise(problem, kernels);
  return conv::make_winograd(problem, way.layout, kernels, way.weights.encoding);
}

// Nothing unless a dot kernel runs the layer.
std::optional<kernels::Scaling> scaling_of(const program::Conv& convolution) {
  if (convolution.filters.is_depthwise() || convolution.input.holds<float>()) return std::nullopt;
  const bool takes_integers = convolution.input.holds<std::uint8_t>();
  THIMBLE_CHECK(convolution.scales.size() == (takes_integers ? convolution.bias.size() : 0));
  return kernels::Scaling{takes_integers, takes_integers ? convolution.scales.data() : nullptr,
                          convolution.bias.data()};
}

// A ReLU or the like that opens the epilogue is applied by the convolution's own kernel, before its sums are stored.
std::optional<kernels::Clamp> leading_clamp(const program::Conv& convolution) {
  const program::Epilogue& epilogue = convolution.epilogue;
  const auto* first =
      epilogue.empty() || scaling_of(convolution) ? nullptr : std::get_if<program::Apply>(&epilogue.front());
  if (first == nullptr || first->function.function != kernels::Function::clamp) return std::nullopt;
  return kernels::Clamp{first->function.a, first->function.b};
}

std::vector<Way> ways_of(const program::Conv& convolution) {
  const program::WeightSpec& own = convolution.weights;
  const conv::Axis y = convolution.y;
  const conv::Axis x = convolution.x;
  std::vector<Way> ways{{own.layout, own}};
  if (!convolution.may_vary || y.dilation != 1 || x.dilation != 1 || y.stride != x.stride) return ways;
  for (const program::WeightSpec& copy : program::winograd_weights_of(own, x.stride)) {
    if (copy.layout == conv::Layout::winograd4_folded && !convolution.input.is_packed()) continue;
    // Narrow weights stay narrow: they are transformed as they are needed. Only a stem's few have a copy.
    if (own.encoding == conv::Encoding::float32 || copy.layout == conv::Layout::winograd4_folded) {
      ways.push_back({copy.layout, copy});
    } else if (copy.layout == conv::Layout::winograd4) {
      ways.push_back({copy.layout, own});
    }
  }
  return ways;
}

class ConvStage final : public ImageStage {
 public:
  ConvStage(const program::Conv& convolution, std::optional<kernels::Clamp> clamp, const kernels::KernelSet& kernels)
      : ImageStage(convolution.output, std::span(convolution.epilogue).subspan(clamp ? 1 : 0), kernels,
                   scaling_of(convolution)),
        convolution_(convolution),
        clamp_(clamp) {
    THIMBLE_CHECK(convolution.weights.filters == convolution.filters && conv::is_lossless(convolution.weights.layout));
    THIMBLE_CHECK(std::ssize(convolution.bias) == convolution.filters.outputs + kernels::kPanel);
    for (const Way& way : ways_of(convolution)) {
      algorithms_.push_back(make_algorithm(convolution, way, kernels));
    }
  }

  std::vector<plan::Method> methods() const override {
    const conv::Filters& filters = convolution_.filters;
    const double multiply_adds =
        1.0 * output_.rows() * output_.width * filters.outputs * static_cast<double>(filters.floats_each());
    std::vector<plan::Method> methods;
    methods.reserve(algorithms_.size());
    for (const Way& way : ways_of(convolution_)) {
      const conv::Algorithm& algorithm = *algorithms_[methods.size()];
      methods.push_back(with_epilogue({.name = algorithm.name(),
                                       .cost = algorithm.cost(),
                                       .multiply_adds = multiply_adds,
                                       .workspace_bytes = algorithm.workspace_bytes(),
                                       .row_multiple = algorithm.row_multiple(),
                                       .weights = {way.weights}}));
    }
    return methods;
  }

  void run(conv::Rows rows, const Context& context) const override {
    const auto finish_patch = [&](const conv::Patch& patch) { finish(context.table, patch); };
    const conv::Operands operands{context.table, context.weights[0], convolution_.bias.data(), finish_patch,
                                  clamp_ ? &*clamp_ : nullptr};
    algorithms_[context.method_index]->run(rows, operands, context.workers);
  }

 private:
  const program::Conv& convolution_;
  const std::optional<kernels::Clamp> clamp_;
  std::vector<std::unique_ptr<conv::Algorithm>> algorithms_;  // For each method.
};

}  // namespace

StagePtr make_stage(const program::Conv& convolution, const Environment& environment) {
  return std::make_unique<ConvStage>(convolution, leading_clamp(convolution), environment.kernels);
}

}  // namespace thimble::cpu
