// JPEG through libjpeg-turbo, with the settings that OpenCV and Pillow use, so the pixels are theirs.
#pragma once

#include <memory>

#include "base/row_source.h"
#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

PictureHeader read_jpeg_header(const ByteSource& bytes);

// The rows as stored, before any turning. `header` is what read_jpeg_header() gave.
std::unique_ptr<RowSource> decode_jpeg(const ByteSource& bytes, const PictureHeader& header);

}  // namespace thimble::media
