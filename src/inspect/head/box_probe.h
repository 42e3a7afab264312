// Tells whether some fields of an output are a box or a point, and how they are written.
//
// With every logit at zero, a prediction lies on its own cell, and the tracer says which cell that is. So each way of
// reading four numbers gives a centre that can be checked. For example, 100 28 108 36 from cell (13, 4) of a 16 x 16
// map of a 128-pixel input should be centred near (108, 36): as corners it is, and as a centre with a size it is not
// quite. One prediction can mislead, so a reading must hold in every scene. A query has no cell, so its box is planted.
#pragma once

#include <array>
#include <optional>

#include "inspect/head/loose_tracer.h"
#include "inspect/output_layout.h"

namespace thimble::inspect {

struct BoxReading {
  BoxForm form = BoxForm::corners;
  bool y_first = false;
  bool in_fractions = false;
};

class BoxProbe {
 public:
  BoxProbe(const PinnedGraph& pinned, LooseTracer& tracer, std::int64_t batch)
      : pinned_(pinned), tracer_(tracer), batch_(batch) {}

  // A field of the row that shows the scene's prediction.
  double value(const Fields& fields, int field, int scene, Tracer::Logits logits, bool plants_boxes = false);

  // Of the first four of `fields`.
  std::optional<BoxReading> read_box(const Fields& fields);
  // Whether `field` and the next are the x and y of a point that belongs to the prediction.
  bool is_point(const Fields& fields, int field, bool in_fractions);

 private:
  // In fractions of the input.
  struct Place {
    std::array<double, 2> centre;
    std::array<double, 2> cell;  // Its size.
  };

  std::optional<Place> place_of_last_value() const;

  const PinnedGraph& pinned_;
  LooseTracer& tracer_;
  const std::int64_t batch_;
};

}  // namespace thimble::inspect
