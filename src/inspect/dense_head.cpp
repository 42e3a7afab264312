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
#include "ops/set_up.h"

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
      const graph::Shape& ranked = graph.tensor(node.input(0)).shape;
      const graph::Shape& decoded = graph.tensor(head.decoded).shape;
      const std::int64_t predictions = decoded[head.output == HeadOutput::rows ? 1 : 2];
      const std::int64_t choices = ranked[axis_of(node.integer("axis", -1), ranked)];
      head.ranks_pairs = choices == head.classes * (head.top_k > 0 ? head.top_k : predictions);
      head.top_k = static_cast<int>(chosen[axis_of(node.integer("axis", -1), chosen)]);
    }
  }
  if (head.selection == Selection::suppression) head.top_k = 0;
  // Boxes that are still raw could be decoded in any way on their way to a selection.
  return !computes || (head.selection != Selection::none && head.output != HeadOutput::rows_raw_boxes);
}

std::optional<DenseHead> find_decoded(Tracer& tracer) {
  // An earlier match could only be a part of the latest, such as its first level.
  for (const TensorId id : candidate_tensors(tracer)) {
    if (std::optional<DenseHead> head = match_decoded(tracer, id)) return head;
  }
  return std::nullopt;
}

std::optional<DenseHead> with_scoring(const Graph& graph, std::optional<DenseHead> head) {
  if (head && head->coding == BoxCoding::anchors && head->classes == 1 && !head->extras.points_scale_with_anchors &&
      anchor_family(graph) != AnchorFamily::yolov5) {
    head->scoring = ScoreCoding::objectness;
  }
  return head;
}

}  // namespace

std::vector<TensorId> HeadLevel::maps() const {
  std::vector<TensorId> all;
  for (const LogitRange& range : {boxes, classes, objectness, extras}) {
    if (range && std::ranges::count(all, range.map) == 0) all.push_back(range.map);
  }
  return all;
}

bool is_pointwise_conv(const Graph& graph, const Node& node) {
  if (node.op != "Conv") return false;
  const graph::Tensor& weights = graph.tensor(node.input(1));
  const auto all_are = [&](std::string_view key, std::int64_t expected) {
    return std::ranges::all_of(node.integers(key), [&](std::int64_t value) { return value == expected; });
  };
  return weights.constant && (node.input(2) == kNone || ops::is_cheap_to_read(graph.tensor(node.input(2)).constant)) &&
         weights.shape.rank() == 4 && weights.shape[2] == 1 && weights.shape[3] == 1 && node.integer("group", 1) == 1 &&
         all_are("strides", 1) && all_are("pads", 0);
}

std::optional<DenseHead> find_dense_head(const Graph& graph) {
  Tracer tracer(graph);
  std::optional<DenseHead> head = find_decoded(tracer);
  if (!head || !read_selection(graph, *head)) head = match_undecoded(tracer.finder());
  return with_scoring(graph, std::move(head));
}

std::optional<DenseHead> find_inner_head(const Graph& graph) {
  Tracer tracer(graph);
  return with_scoring(graph, find_decoded(tracer));
}

std::optional<DenseHead> find_dense_head(const Graph& graph, const OutputLayout& layout) {
  Tracer tracer(graph);
  return with_scoring(graph, match_decoded(tracer, layout));
}

}  // namespace thimble::inspect
