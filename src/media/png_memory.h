// The callbacks that make libpng, and zlib under it, take their large blocks from a Workspace.
#pragma once

#include <png.h>

#include <cstddef>
#include <cstdlib>

#include "media/workspace.h"

namespace thimble::media {

// Small blocks come from malloc, because libpng replaces its input buffer whenever a chunk is longer than the last.
inline constexpr std::size_t kLargestPngHeapBlock = 8192;
// All of them, for one reader or writer: its structures, a palette, zlib's state and that buffer.
inline constexpr std::size_t kPngHeapBytes = 24 * 1024;

inline png_voidp allocate_for_png(png_structp png, png_alloc_size_t bytes) {
  if (bytes <= kLargestPngHeapBlock) return std::malloc(bytes);
  return static_cast<Workspace*>(png_get_mem_ptr(png))->allocate(bytes);
}

inline void free_for_png(png_structp png, png_voidp memory) {
  if (!static_cast<Workspace*>(png_get_mem_ptr(png))->holds(memory)) std::free(memory);
}

inline void ignore_png_warning(png_structp /*png*/, png_const_charp /*message*/) {}

}  // namespace thimble::media
