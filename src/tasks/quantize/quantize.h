// From a float model and some pictures to an 8-bit QDQ file. It is what `thimble quantize` and quantize() in C++ and
// Python are made of.
//
//   subject       Loads the model and finds out what it is.
//   samples       Fits the pictures to its input, and keeps some aside.
//   layers, flow  Find the nodes that can multiply integers, the tensors that must then be rounded, and which of
//                 those have to be scaled alike.
//   ranges        Runs the float model for the range of each channel of those tensors.
//   grids         Chooses a grid for each tensor and a factor for each channel.
//   moments       Runs it again for the covariance of each layer's inputs,
//   integer_weights, error_feedback
//                 through which the weights are rounded so that their errors cancel.
//   rewrite       Makes the QDQ graph, for any choice of layers.
//   float_layers  If the judge finds too little agreement, looks for the layers that hurt.
//
// Grids and weights are chosen once, for all layers. Leaving a layer in float only takes roundings away.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "inspect/head_choice.h"
#include "inspect/preprocessing.h"
#include "tasks/quantize/progress.h"
#include "thimble/quantize.h"

namespace thimble::tasks {

inline constexpr int kLeastQuantizePictures = 2;
inline constexpr int kMostQuantizePictures = 10'000;

// As thimble::QuantizeOptions.
struct QuantizeRequest {
  int weight_bits = QuantizeOptions().weight_bits;
  int max_pictures = QuantizeOptions().max_pictures;
  std::optional<double> min_agreement;
  int threads = 0;
  inspect::HeadChoice head;
  inspect::PictureOptions picture;
};

Quantization quantize(const std::string& model_path, std::span<const std::string> sources,
                      const std::string& output_path, const QuantizeRequest& request, quantizer::Progress progress);

}  // namespace thimble::tasks
