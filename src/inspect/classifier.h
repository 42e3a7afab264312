// What a classifier is: its classes, whether it ends in probabilities, and the input that it most likely expects.
#pragma once

#include "inspect/class_names.h"
#include "inspect/picture_model.h"

namespace thimble::inspect {

struct ClassifierModel : PictureModel {
  ClassNames names;                  // They count the classes too.
  bool gives_probabilities = false;  // Otherwise logits.
};

// Throws unless the first output is one score for each class.
ClassifierModel inspect_classifier(const graph::Graph& graph, const PictureOptions& options, Labels labels = {});

}  // namespace thimble::inspect
