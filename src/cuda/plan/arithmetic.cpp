#include "cuda/plan/arithmetic.h"

#include "base/error.h"
#include "cuda/plan/forms.h"

namespace thimble::cuda {

Arithmetic::Arithmetic(const program::Program& program, engine::PluginHost& host, TensorCores allowed)
    : grids(program, host.kernels()),
      uses_halves(allowed.for_floats && !grids.any()),
      integer_sums(program.stages.size()) {
  for (std::size_t stage = 0; stage < program.stages.size() && allowed.for_integers; ++stage) {
    const program::Conv* layer = dense_convolution_of(program.stages[stage]);
    const std::optional<conv::Element> grid = layer != nullptr ? grids.of(layer->input) : std::nullopt;
    if (!grid) continue;
    IntegerSums sums{grid->scale};
    if (!host.read_filter_scales(program.graph, layer->weights, sums.filter_scales)) fail("cannot read the weights");
    if (!sums.filter_scales.empty()) integer_sums[stage] = std::move(sums);
  }
}

}  // namespace thimble::cuda
