// The nodes that can multiply integers: Conv, ConvTranspose, Gemm and MatMul with constant weights.
//
// Each is seen as a matrix with a row for each filter and a column for each input under it. A ConvTranspose has a row
// for each tap of each filter instead, since each of its taps reads one pixel.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace thimble::tasks::quantizer {

struct Layer {
  enum class Kind { conv, conv_transpose, gemm, mat_mul };

  // Otherwise it reads vectors along the last axis, which has no factors.
  bool reads_image() const { return kind == Kind::conv || kind == Kind::conv_transpose; }
  // Whether one bias for each row is what the node adds.
  bool has_row_bias() const { return kind == Kind::conv || kind == Kind::gemm; }
  int filters() const { return rows / rows_per_filter; }
  // The input channel under one weight.
  int channel_at(int row, int column) const { return (row / (rows / groups) * columns + column) / taps; }

  Kind kind = Kind::conv;
  std::string name;
  std::size_t node = 0;  // An index into the graph's nodes.
  graph::TensorId input = graph::kNone;
  graph::TensorId output = graph::kNone;
  int rows = 0;
  int columns = 0;
  int groups = 1;  // Each is a run of rows that reads its own run of channels.
  int taps = 1;    // The columns for each channel.
  int rows_per_filter = 1;
  bool is_stored_by_column = false;
  double multiplications = 0;  // For one picture.
};

// In the graph's order. `shapes` is `graph` specialised.
std::vector<Layer> find_layers(const graph::Graph& graph, const graph::Graph& shapes);

struct FloatWeights {
  std::vector<float> matrix;  // Row by row.
  std::vector<float> bias;    // For each filter; zeros if the node has none.
};

// Throws unless all are finite.
FloatWeights read_weights(const graph::Graph& graph, const Layer& layer);

template <class T>
std::vector<T> transposed(const std::vector<T>& matrix, std::size_t rows) {
  std::vector<T> result(matrix.size());
  const std::size_t columns = matrix.size() / rows;
  for (std::size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

}  // namespace thimble::tasks::quantizer
