// A TIFF's first page through libtiff, by rows, strips or tiles.
#pragma once

#include <memory>

#include "base/row_source.h"
#include "media/byte_source.h"

namespace thimble::codecs {

// The rows as stored, of bytes that media::read_tiff_header() accepts. It borrows them.
std::unique_ptr<RowSource> decode_tiff(const media::ByteSource& bytes);

}  // namespace thimble::codecs
