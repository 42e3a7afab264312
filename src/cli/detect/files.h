// The files that `detect` writes for a picture: a copy with its boxes drawn, and YOLO label text.
#pragma once

#include <string>

#include "cli/detect/formats.h"
#include "media/picture.h"

namespace thimble::cli {

void save_picture(const std::string& folder, const media::Picture& picture, const PictureResult& result,
                  const inspect::ClassNames& names);

void save_label_text(const std::string& folder, const PictureResult& result, YoloFields fields);

}  // namespace thimble::cli
