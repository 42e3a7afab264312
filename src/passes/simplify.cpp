#include "passes/simplify.h"

#include "graph/edit.h"
#include "passes/fold.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {

void simplify(graph::Graph& graph) {
  lower_dynamic_quantisation(graph);
  fold_constants(graph);
  lower_static_quantisation(graph);
  drop_idle_fake_quantisation(graph);
  fuse_activations(graph);
  fuse_layer_normalization(graph);
  merge_padding(graph);
  merge_channel_arithmetic(graph);
  lower_transposed_convolution(graph);
  fuse_gemm(graph);
  graph::remove_unused_tensors(graph);
}

}  // namespace thimble::passes
