// The files that `detect` writes for a picture: a copy with its boxes drawn, and YOLO label text.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/detection_formats.h"
#include "media/annotate.h"
#include "media/picture.h"

namespace thimble::cli {

// Throws a UsageError if files written to `folder` could replace one of the pictures.
void require_apart_from_sources(const std::string& folder, const media::PictureList& pictures);

// Of the boxes that are drawn.
std::vector<media::Annotation> annotations_of(std::span<const Detection> detections, const ClassNames& names);

// The most that those, and drawing them on rows of this width, add to the resident set.
std::size_t drawing_bytes(int width, std::size_t max_detections);

void save_picture(const std::string& folder, const media::Picture& picture, const PictureResult& result,
                  const ClassNames& names);

// The most that save_picture() adds to the resident set.
std::size_t save_picture_bytes(const media::Picture& picture, std::size_t max_detections);

void save_label_text(const std::string& folder, const PictureResult& result, bool with_scores);

}  // namespace thimble::cli
