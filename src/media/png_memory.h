// The callbacks that make libpng, and zlib under it, allocate from a Workspace.
#pragma once

#include <png.h>

#include "media/workspace.h"

namespace thimble::media {

inline png_voidp allocate_for_png(png_structp png, png_alloc_size_t bytes) {
  return static_cast<Workspace*>(png_get_mem_ptr(png))->allocate(bytes);
}

inline void free_for_png(png_structp /*png*/, png_voidp /*memory*/) {}

inline void ignore_png_warning(png_structp /*png*/, png_const_charp /*message*/) {}

}  // namespace thimble::media
