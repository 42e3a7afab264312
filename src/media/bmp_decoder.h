// BMP, as Windows and OS/2 write it: 1 to 32 bits a pixel, with bit fields or run lengths. Every kind streams.
#pragma once

#include <memory>

#include "base/row_source.h"
#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

PictureHeader read_bmp_header(const ByteSource& bytes);

// The rows as stored, before any turning. `header` is what read_bmp_header() gave.
std::unique_ptr<RowSource> decode_bmp(const ByteSource& bytes, const PictureHeader& header);

}  // namespace thimble::media
