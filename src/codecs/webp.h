// WebP through libwebp, in bands.
#pragma once

#include <memory>

#include "base/row_source.h"
#include "media/byte_source.h"

namespace thimble::codecs {

// The rows as stored, of bytes that media::read_webp_header() accepts. It borrows them.
std::unique_ptr<RowSource> decode_webp(const media::ByteSource& bytes);

}  // namespace thimble::codecs
