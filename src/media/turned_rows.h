// A picture that is stored turned or mirrored, upright and at its own size. That takes all of its pixels at once
// (137 MiB at 48 megapixels), so they wait in a scratch file and only a band of rows is in memory.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/row_source.h"
#include "media/orientation.h"
#include "vision/letterbox.h"

namespace thimble::media {

// Reads all of `stored` before it returns.
std::unique_ptr<RowSource> turn_upright(RowSource& stored, Orientation orientation, const std::string& scratch_folder);

std::size_t turned_rows_bytes(vision::Size size);

}  // namespace thimble::media
