// A Tracer for finding out what a field of an output means, where Tracer itself checks a formula. It stops at any
// layer, and it goes through the nodes that choose among predictions, as if they had chosen a certain one.
//
// Which one is the `scene`. In each scene, every ArgMax, ReduceMax, TopK, NonZero and NonMaxSuppression picks the
// element at a set fraction of its input, so a row of the output is one known prediction's. Comparisons with thresholds
// pass, and clipping is left out.
#pragma once

#include <vector>

#include "inspect/head/tracer.h"

namespace thimble::inspect {

// A graph in which the nodes whose results have sizes that depend on data are inputs of a fixed size, so that all that
// follows from them has a shape. Suppression keeps one box.
struct PinnedGraph {
  struct Pin {
    graph::TensorId tensor = graph::kNone;
    bool is_suppression = false;  // Otherwise NonZero.
    graph::Shape choices;         // The shape of the scores, or of the condition.
  };

  // `specialised` may have no such nodes. Throws Error if the rest does not suit the pinned sizes.
  explicit PinnedGraph(const graph::Graph& specialised);

  graph::Graph graph;
  std::vector<Pin> pins;
  std::vector<bool> follows_suppression;  // For each tensor. What is chosen after it is left in its order.
  bool selects_rows = false;              // It has pins, or a TopK after its last layers.
  // Its boxes come from a linear layer for each query, as in DETR, and not from cells.
  bool has_queries = false;
};

class LooseTracer final : public Tracer {
 public:
  static constexpr int kScenes = 4;
  // What the sigmoid that makes a query's box gives: centre, width and height as fractions.
  static constexpr double kPlantedBox[] = {0.7, 0.35, 0.2, 0.1};

  // What the last value depended on.
  struct Notes {
    bool suppression = false;
    bool top_k = false;
    bool softmax = false;
    bool exponential = false;
    bool planted_box = false;
    int classes = 0;  // How many a class was chosen from, if one was.
  };

  explicit LooseTracer(const PinnedGraph& pinned);

  // The index that is picked among `count` in this scene. Two scenes pick neighbours, and so different classes.
  std::int64_t pick(std::int64_t count) const;
  // With `plants_boxes`, a sigmoid of four fields is kPlantedBox.
  double value_in(int scene, Element element, Logits logits, bool plants_boxes = false);
  void set_scene(int scene) { scene_ = scene; }
  const Notes& notes() const { return notes_; }

 private:
  bool follows(DataType /*type*/) const override { return true; }
  double compute(const graph::Node* node, Element element, int depth) override;
  double pinned(Element element);
  double gather(const graph::Node& node, Element element, int depth);
  double choose(const graph::Node& node, Element element, int depth);
  double repeat_or_pad(const graph::Node& node, Element element, int depth);
  double arithmetic(const graph::Node& node, Element element, int depth);
  std::int64_t index_at(graph::TensorId indices, std::int64_t index, std::int64_t count, int depth);

  const PinnedGraph& pinned_;
  int scene_ = 0;
  bool plants_boxes_ = false;
  Notes notes_;
};

}  // namespace thimble::inspect
