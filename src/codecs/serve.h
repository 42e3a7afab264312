// The whole of a helper program that decodes one picture. media/decoder_process.h is the other end, and says why.
#pragma once

#include <memory>
#include <span>

#include "base/row_source.h"
#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::codecs {

using ReadHeader = media::PictureHeader (*)(const media::ByteSource&);
// Gives the rows as stored, for bytes whose header has been accepted. It borrows them.
using Decode = std::unique_ptr<RowSource> (*)(const media::ByteSource&);

// Returns the exit status.
int serve(std::span<char* const> arguments, ReadHeader read_header, Decode decode);

}  // namespace thimble::codecs
