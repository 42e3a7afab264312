// What a detector is: its head, its classes and the input that its family expects.
#pragma once

#include <optional>
#include <string_view>

#include "inspect/class_names.h"
#include "inspect/dense_head.h"
#include "inspect/output_layout.h"
#include "inspect/picture_model.h"

namespace thimble::inspect {

inline constexpr std::string_view kAssumedAnchorsWarning =
    "the model does not hold its anchors, so the stock ones are assumed; boxes are wrong if it has others";

// A head is decoded in bands as its rows appear, or else the graph runs as written and its output is read.
struct Head {
  HeadKind kind = HeadKind::yolov5;
  int classes = 0;  // 0 if only the output's rows tell.
  std::optional<DenseHead> dense;
  std::optional<OutputLayout> layout;  // Set unless it is banded.

  bool is_banded() const { return !layout; }
  const vision::ExtraFields& extras() const { return layout ? layout->extras : dense.value().extras.fields; }
  bool anchors_are_assumed() const { return is_banded() && dense->anchors_are_assumed; }
};

// `graph` is specialised. With `forced`, its output is read in that layout. Throws if the head is unknown.
Head find_head(const graph::Graph& graph, std::optional<HeadKind> forced);

struct DetectorModel : PictureModel {
  Head head;
  ClassNames names;
};

// Throws if the model is no detector, or if the options do not suit it.
DetectorModel inspect_detector(const graph::Graph& graph, const PictureOptions& options,
                               std::optional<HeadKind> forced_head = std::nullopt, Labels labels = {});

}  // namespace thimble::inspect
