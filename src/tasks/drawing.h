// Results as marks to draw on a picture, and what drawing them takes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "inspect/class_names.h"
#include "media/annotate.h"
#include "tasks/plates/sighting.h"
#include "thimble/detection.h"

namespace thimble::tasks {

// Only the best thousand: more would hide the picture.
// They borrow `shapes`. `tracks` is empty, or has an id for each.
std::vector<media::Annotation> annotations_of(std::span<const Detection> detections, const inspect::ClassNames& names,
                                              const vision::Shapes& shapes, std::span<const std::int64_t> tracks = {});
std::vector<media::Annotation> annotations_of(std::span<const Sighting> plates);

// The most that the annotations of so many results add to the resident set, with drawing them on a frame,
std::size_t frame_drawing_bytes(std::size_t results);
// and with media::save_annotated().
std::size_t saving_bytes(const media::Picture& picture, std::size_t results);

}  // namespace thimble::tasks
