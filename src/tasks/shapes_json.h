// A detection's masks, key points and corners as JSON, which the command and the server write alike.
#pragma once

#include <cstddef>

#include "base/function_ref.h"
#include "report/json.h"
#include "vision/shapes.h"

namespace thimble::tasks {

// Adds "mask", "keypoints" or "corners" to the object that is open, if the model has any. A mask can be long, so
// `between_runs` gets the chance to take the text away.
void write_shapes(report::JsonWriter& json, const vision::PredictedShapes& shapes, std::size_t object,
                  FunctionRef<void()> between_runs);

// Just a mask's value, which is COCO's: {"size":[height,width],"counts":[...]}.
void write_mask(report::JsonWriter& json, const vision::PredictedShapes& shapes, std::size_t object,
                FunctionRef<void()> between_runs);

}  // namespace thimble::tasks
