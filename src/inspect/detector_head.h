// Decides how a detector's boxes are had. In this order, it takes what the user says, a dense head that can be decoded
// in bands, outputs whose fields can be traced, and outputs that only look like a known layout.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/dense_head.h"
#include "inspect/head_choice.h"
#include "inspect/output_layout.h"

namespace thimble::inspect {

// A head is decoded in bands as its rows appear, or else the graph runs as written and its outputs are read.
struct Head {
  Family family = Family::yolo;
  int classes = 0;  // 0 if only the output's rows tell.
  std::optional<DenseHead> dense;
  std::optional<OutputLayout> layout;  // Set unless it is banded.
  std::vector<std::string> warnings;

  bool is_banded() const { return !layout; }
  const vision::ExtraFields& extras() const { return layout ? layout->extra_fields : dense.value().extras.fields; }
  Chosen chosen() const {
    if (layout) return layout->chosen;
    return dense.value().selection == Selection::top_k ? Chosen::best : Chosen::none;
  }
};

// `graph` is specialised. It loses the outputs that `choice` does not want. Throws if the head is unknown.
Head find_head(graph::Graph& graph, const HeadChoice& choice);

}  // namespace thimble::inspect
