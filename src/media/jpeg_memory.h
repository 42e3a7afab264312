// Makes libjpeg take a picture's buffers from a Workspace.
#pragma once

#include <cstddef>
#include <cstdio>  // jpeglib.h needs FILE.

#include <jpeglib.h>

#include "media/codec_guard.h"
#include "media/workspace.h"

namespace thimble::media {

// What a codec's `client_data` points at.
struct JpegClient {
  CodecGuard guard;
  Workspace workspace;
};

// Huffman, colour and quantisation tables, and row pointers.
inline constexpr std::size_t kJpegTableBytes = 36 * 1024;
// What libjpeg takes from malloc before use_workspace(), and its own structures.
inline constexpr std::size_t kJpegHeapBytes = 28 * 1024;

// What a row of `samples` takes in the workspace.
std::size_t jpeg_row_bytes(std::size_t samples);

void use_workspace(jpeg_memory_mgr& manager);

}  // namespace thimble::media
