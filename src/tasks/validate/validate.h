// How good a detector is: on labelled pictures, or on any pictures beside another detector. It is what `thimble val`
// and validate() in C++ and Python are made of.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/function_ref.h"
#include "tasks/detect.h"
#include "tasks/validate/dataset.h"
#include "thimble/accuracy.h"

namespace thimble::tasks {

// Precision is taken down to the lowest scores, so far more boxes are kept than anyone would want to see.
inline constexpr float kValidationConfidence = 0.001F;
inline constexpr float kValidationIou = 0.6F;
// The other detector's boxes above this are the labels.
inline constexpr float kAgreementConfidence = 0.25F;

// Called before each picture. It may throw, which ends the work.
using PictureProgress = FunctionRef<void(std::size_t done, std::size_t total)>;

// Both throw if any picture cannot be read, since a score on the rest would pass for the whole. They take the context
// for themselves.
Accuracy validate(const Context& context, const model::NetworkPtr& network, const DetectOptions& options,
                  const std::string& dataset_path, const std::string& images_folder, PictureProgress progress);

// `sources` are pictures and folders of them, with all below those. The options hold for both detectors, but `other`
// runs in full precision whatever the context's.
Accuracy measure_agreement(const Context& context, const model::NetworkPtr& network, const model::NetworkPtr& other,
                           const DetectOptions& options, std::span<const std::string> sources,
                           PictureProgress progress);

}  // namespace thimble::tasks
