#include "plan/simplify.h"

#include "graph/edit.h"
#include "plan/fold.h"
#include "plan/simplify/passes.h"

namespace thimble::plan {

void simplify(graph::Graph& graph) {
  lower_dynamic_quantisation(graph);
  fold_constants(graph);
  lower_static_quantisation(graph);
  drop_idle_fake_quantisation(graph);
  fuse_activations(graph);
  fuse_layer_normalization(graph);
  merge_padding(graph);
  merge_channel_arithmetic(graph);
  fuse_gemm(graph);
  graph::remove_unused_tensors(graph);
}

}  // namespace thimble::plan
