// Where a program's data comes from and where it goes. A task says this before lowering, so that what it does not want
// is never made: the input tensor of a picture, or the output tensor of a head whose boxes are all that matter.
#pragma once

#include <array>
#include <optional>

namespace thimble::program {

// How 8-bit RGB becomes a network's input: sample * scale + offset, by the network's own channel order.
struct Normalisation {
  bool bgr = false;
  std::array<float, 3> scale{1, 1, 1};
  std::array<float, 3> offset{0, 0, 0};

  bool operator==(const Normalisation&) const = default;
};

struct Boundary {
  // If set, the only input is made from a run's picture. Otherwise the caller gives a tensor for each input.
  std::optional<Normalisation> picture;

  enum class Result {
    tensors,  // The graph's outputs.
    boxes,    // The head's predictions, as candidates, in the last stages. The only output is the prototypes of masks.
    rows,     // The only output, an image, row by row.
  };
  Result result = Result::tensors;
  bool picture_is_nchw = false;  // Otherwise the input's shape decides: it is NHWC if its last axis is the shorter.
  bool rows_are_nhwc = false;    // Of Result::rows.
};

}  // namespace thimble::program
