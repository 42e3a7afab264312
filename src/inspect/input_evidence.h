// What a graph shows of the pictures that it takes. A family suggests a preprocessing, but its exporters differ: some
// put the scaling in the graph, some fold it into the first weights, and YOLOX changed its own in August 2021.
#pragma once

#include <optional>

#include "inspect/dense_head.h"
#include "inspect/picture_model.h"

namespace thimble::inspect {

// `usual` for a graph that leaves its input as it is. Nothing if its first nodes do not scale it.
std::optional<Preprocessing> preprocessing_for_own_scaling(const graph::Graph& specialised, Preprocessing usual);

// That of the family, unless the graph speaks against it. Where that leaves doubt and `asked` does not settle it, the
// model gets a warning that names the options. `graph` is what it was specialised from.
Preprocessing likely_preprocessing(const graph::Graph& graph, PictureModel& model, Family family,
                                   const PictureOptions& asked);

}  // namespace thimble::inspect
