// TIFF, WebP and HEIF are decoded by helper programs, one process for each pass over a picture.
//
// Their libraries are large, take no allocator, and cannot be unloaded. In a process of its own, a library costs
// nothing until such a picture is met and nothing afterwards, a limit on that process's data makes the stated memory a
// bound, and a file that crashes it fails alone. The budget covers both processes: PictureHeader::decoder_bytes is the
// helper's whole resident set, and is worked out here, from the header, before the helper exists.
//
//   thimble-tiff FINGERPRINT held|free < FILE
//
// writes a mark and then the pixels of each stored row. After any row may come the other mark, and a message.
// codecs/serve.h is that end.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/row_source.h"
#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

inline constexpr char kRowMark = 'R';
inline constexpr char kErrorMark = 'E';

// By this the helper knows that it sees the header that was paid for.
std::string fingerprint(const PictureHeader& header);

// What this process adds to the header's decoder_bytes.
std::size_t bytes_beside_helper(const ByteSource& bytes, const PictureHeader& header);

// The rows as stored. With `is_held`, the helper fails rather than take more than the header says.
std::unique_ptr<RowSource> decode_in_helper(const ByteSource& bytes, const PictureHeader& header, bool is_held);

}  // namespace thimble::media
