// What a model is that gives values for every pixel: semantic segmentation, depth, edges, or another picture.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "inspect/picture_model.h"

namespace thimble::inspect {

enum class DenseKind {
  classes,  // A score for each class.
  levels,   // One value, such as a depth.
  picture,  // Three, which are coded as the input is.
};

inline constexpr std::array<std::string_view, 3> kDenseKindNames{"classes", "levels", "picture"};

struct DenseOutput {
  graph::TensorId tensor = graph::kNone;  // Of four axes. The graph may go on to squeeze it, or to pick its best class.
  bool has_channels_last = false;
  int channels = 0;
  vision::Size size;
  DenseKind kind = DenseKind::levels;  // The likeliest.
  bool is_probability = false;         // It comes from a sigmoid or a softmax.
};

// `graph` is specialised. An empty `name` is for the first output. Throws unless that is a map.
DenseOutput find_dense_output(const graph::Graph& graph, std::string_view name);

struct DenseModel : PictureModel {
  DenseOutput output;
};

DenseModel inspect_dense_model(const graph::Graph& graph, const PictureOptions& options, std::string_view output_name);

}  // namespace thimble::inspect
