#include "graph/ranks.h"

#include <algorithm>

namespace thimble::graph {
namespace {

constexpr std::string_view kKeepRank =
    "Abs AveragePool BatchNormalization Cast Clip Concat DepthToSpace DequantizeLinear Dropout "
    "DynamicFakeQuantize DynamicQuantizeLinear Elu Erf Exp FakeQuantize Gelu GlobalAveragePool GlobalMaxPool "
    "HardSigmoid HardSwish Identity InstanceNormalization LRN LayerNormalization LeakyRelu Log LogSoftmax MaxPool "
    "Mish Neg PRelu Pad QuantizeLinear Reciprocal Relu Resize Sigmoid Slice Softmax Softplus SpaceToDepth Split Sqrt "
    "Tanh Tile Transpose Upsample";
constexpr std::string_view kBroadcast = "Add Div Max Min Mul Pow Sub Sum Where";

class RankFinder {
 public:
  RankFinder(const Graph& graph, bool gemm_keeps_rank)
      : graph_(graph), gemm_keeps_rank_(gemm_keeps_rank), ranks_(graph.tensors.size(), kUnknownRank) {}

  std::vector<int> find() && {
    for (TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
      if (graph_.tensor(id).constant) ranks_[id] = graph_.tensor(id).shape.rank();
    }
    for (const Port& input : graph_.inputs) ranks_[input.tensor] = graph_.tensor(input.tensor).shape.rank();
    for (const Node& node : graph_.nodes) {
      const int rank = output_rank(node);
      for (const TensorId output : node.outputs) {
        if (output != kNone) ranks_[output] = rank;
        if (node.op != "Split") break;
      }
    }
    return std::move(ranks_);
  }

 private:
  int rank_of(TensorId id) const { return id == kNone ? kUnknownRank : ranks_[id]; }

  int widest_input(const Node& node, int least_rank) const {
    int widest = kUnknownRank;
    for (const TensorId input : node.inputs) {
      if (rank_of(input) < least_rank) return kUnknownRank;
      widest = std::max(widest, rank_of(input));
    }
    return widest;
  }

  int length_of_constant(TensorId id) const {
    if (id == kNone || !graph_.tensor(id).constant || graph_.tensor(id).shape.rank() != 1) return kUnknownRank;
    const std::int64_t length = graph_.tensor(id).shape[0];
    return length <= Shape::kMaxRank ? static_cast<int>(length) : kUnknownRank;
  }

  int output_rank(const Node& node) const {
    if (node.op == "Flatten") return 2;
    if (node.op == "Gemm") return gemm_keeps_rank_ ? rank_of(node.input(0)) : 2;
    if (node.op == "Reshape") return length_of_constant(node.input(1));
    if (node.op == "MatMul") return widest_input(node, 2);
    if (node.op == "Transpose" && !node.integers("perm").empty()) return static_cast<int>(node.integers("perm").size());
    if (is_one_of(node.op, "Conv ConvTranspose")) return std::max(rank_of(node.input(0)), rank_of(node.input(1)));
    if (node.op.starts_with("Reduce") && node.integer("keepdims", 1) != 0) return rank_of(node.input(0));
    if (is_one_of(node.op, kBroadcast)) return widest_input(node, 0);
    return is_one_of(node.op, kKeepRank) ? rank_of(node.input(0)) : kUnknownRank;
  }

  const Graph& graph_;
  bool gemm_keeps_rank_;
  std::vector<int> ranks_;
};

}  // namespace

std::vector<int> find_ranks(const Graph& graph, bool gemm_keeps_rank) {
  return RankFinder(graph, gemm_keeps_rank).find();
}

bool is_one_of(std::string_view op, std::string_view names) {
  if (op.empty()) return false;
  for (std::size_t begin = names.find(op); begin != std::string_view::npos; begin = names.find(op, begin + 1)) {
    const std::size_t end = begin + op.size();
    if ((begin == 0 || names[begin - 1] == ' ') && (end == names.size() || names[end] == ' ')) return true;
  }
  return false;
}

}  // namespace thimble::graph
