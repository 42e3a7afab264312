// HEIC and AVIF through libheif, a row of tiles at a time.
#pragma once

#include <memory>

#include "base/row_source.h"
#include "media/byte_source.h"

namespace thimble::codecs {

// The rows as stored, of bytes that media::read_heif_header() accepts. It borrows them.
std::unique_ptr<RowSource> decode_heif(const media::ByteSource& bytes);

}  // namespace thimble::codecs
