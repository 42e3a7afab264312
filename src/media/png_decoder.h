// PNG through libpng. Every kind streams, interlaced ones too.
#pragma once

#include <memory>

#include "base/row_source.h"
#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

PictureHeader read_png_header(const ByteSource& bytes);

// The rows as stored, before any turning. `header` is what read_png_header() gave.
std::unique_ptr<RowSource> decode_png(const ByteSource& bytes, const PictureHeader& header);

}  // namespace thimble::media
