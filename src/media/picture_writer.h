// Writes rows as a JPEG or PNG file as they come, so the picture is never held whole.
#pragma once

#include <cstddef>
#include <string>

#include "base/row_source.h"
#include "media/picture_header.h"

namespace thimble::media {

// The file appears whole or not at all. JPEG is baseline, at quality 92.
void write_picture(RowSource& rows, PictureFormat format, const std::string& path);

// The most that write_picture() adds to the resident set, code aside.
std::size_t writing_bytes(PictureFormat format, int width);

}  // namespace thimble::media
