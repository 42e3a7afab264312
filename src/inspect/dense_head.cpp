// Exporters spell the same decoding in many ways, so a head is recognised by what the graph computes and not by its
// nodes. The tracer can evaluate any single element of a tensor from made-up logits, without running the graph.
// Each tensor of rank 3 near the outputs is then tried in each form of HeadOutput, one level at a time:
//
//   find      Trace its first prediction back to the 1 x 1 convolutions behind it. Their channels give the coding.
//   measure   Evaluate boxes with every logit at 0, which gives the stride and the anchors.
//   verify    Evaluate some cells with scattered logits, and compare them with that coding's formula.
//
// For example, YOLOv5's output is 1 x 25200 x 85. Every field of its prediction 0 leads to one convolution with 255
// channels and 80 x 80 cells, so there are 3 anchors. With logits of 0, the last cell's centre is at 636, so the stride
// is 636 / 79.5 = 8, and the first box measures 10 x 13, which is its anchor. The next level starts at 3 * 80 * 80.
//
// A graph that does anything else has no dense head and runs as written, which costs memory but never a wrong box.
#include "inspect/dense_head.h"

#include <algorithm>
#include <ranges>

#include "inspect/head/decoded.h"
#include "inspect/head/graph_facts.h"
#include "inspect/head/undecoded.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Node;
using graph::TensorId;

// The float tensors of rank 3 between the last convolutions and the outputs, latest first.
std::vector<TensorId> candidate_tensors(const Tracer& tracer) {
  const Graph& graph = tracer.graph();
  std::vector<bool> is_in_tail(graph.tensors.size());
  for (const graph::Port& port : graph.outputs) is_in_tail[port.tensor] = true;
  std::vector<TensorId> candidates;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    for (const TensorId id : node.outputs) {
      if (id == kNone || !is_in_tail[id] || node.op == "Conv") continue;
      const graph::Tensor& tensor = graph.tensor(id);
      if (tensor.shape.rank() == 3 && tensor.type == DataType::float32 && !tensor.shape_is_bound) {
        candidates.push_back(id);
      }
      for (const TensorId input : node.inputs) {
        if (input != kNone) is_in_tail[input] = true;
      }
    }
  }
  return candidates;
}

// Looks at the nodes that go on from the decoded tensor. False if they do more than select or rearrange, or bring
// in other results, since the head's predictions would then not be the model's whole answer.
bool read_selection(const Graph& graph, DenseHead& head) {
  std::vector<bool> follows(graph.tensors.size());
  follows[head.decoded] = true;
  bool computes = false;
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, [&](TensorId id) { return id != kNone && follows[id]; })) continue;
    const auto is_foreign = [&](TensorId id) { return id != kNone && !follows[id] && !graph.tensor(id).constant; };
    if (std::ranges::any_of(node.inputs, is_foreign)) return false;
    for (const TensorId id : node.outputs) {
      if (id != kNone) follows[id] = true;
    }
    computes = computes || !only_moves(graph, node);
    // No operator suppresses rotated boxes, so exporters spell out their overlap, which has a logarithm.
    if (node.op == "NonMaxSuppression" || node.op == "Log") head.selection = Selection::suppression;
    if (node.op == "TopK" && head.selection != Selection::suppression && node.outputs[0] != kNone) {
      const graph::Shape& chosen = graph.tensor(node.outputs[0]).shape;
      head.selection = Selection::top_k;
      head.top_k = static_cast<int>(chosen[axis_of(node.integer("axis", -1), chosen)]);
    }
  }
  if (head.selection == Selection::suppression) head.top_k = 0;
  // Boxes that are still raw could be decoded in any way on their way to a selection.
  return !computes || (head.selection != Selection::none && head.output != HeadOutput::rows_raw_boxes);
}

std::optional<DenseHead> find_decoded(Tracer& tracer) {
  for (const TensorId id : candidate_tensors(tracer)) {
    std::optional<DenseHead> head = match_decoded(tracer, id);
    if (!head) continue;
    // An earlier match could only be a part of this one, such as its first level.
    return read_selection(tracer.graph(), *head) ? head : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::optional<DenseHead> find_dense_head(const Graph& graph) {
  Tracer tracer(graph);
  std::optional<DenseHead> head = find_decoded(tracer);
  if (!head) head = match_undecoded(tracer);
  if (head && head->coding == BoxCoding::anchors && head->classes == 1) {
    head->score_is_objectness = anchor_family(graph) != AnchorFamily::yolov5;
  }
  return head;
}

}  // namespace thimble::inspect
