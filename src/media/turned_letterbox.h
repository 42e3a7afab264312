// The letterbox of a picture that is stored turned or mirrored. Its first upright row may need the last stored one,
// so it cannot stream; it is sampled as it is decoded, into a buffer no larger than the network's input. The pixels
// are exactly those of turning first and resizing afterwards.
#pragma once

#include <cstddef>
#include <memory>

#include "base/row_source.h"
#include "media/orientation.h"
#include "vision/letterbox.h"

namespace thimble::media {

// Reads all of `stored` before it returns.
std::unique_ptr<RowSource> letterbox_turned(RowSource& stored, Orientation orientation, const vision::Letterbox& box);

std::size_t turned_letterbox_bytes(const vision::Letterbox& box);

}  // namespace thimble::media
