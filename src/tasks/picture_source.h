// A picture in any of the forms that a task takes. It borrows the picture, and converts implicitly.
#pragma once

#include <cstdint>
#include <memory>

#include "base/row_source.h"
#include "media/picture.h"
#include "thimble/pixels.h"
#include "video/frame.h"

namespace thimble::tasks {

// Exactly one of the four is set.
struct PictureSource {
  PictureSource(const media::Picture& picture) : encoded(&picture) {}
  // Throws, naming the field, unless `view` describes a picture.
  PictureSource(const PixelView& view);
  PictureSource(const video::Frame& decoded) : frame(&decoded), pixel_aspect(decoded.pixel_aspect()) {}
  // It can be read only once.
  PictureSource(RowSource& rgb, double aspect = 1) : rows(&rgb), pixel_aspect(aspect) {}

  vision::Size size() const;

  // Starts another pass over the picture, at its own size.
  std::unique_ptr<RowSource> full_rows() const;

  const media::Picture* encoded = nullptr;
  PixelView pixels;
  const video::Frame* frame = nullptr;
  RowSource* rows = nullptr;
  double pixel_aspect = 1;   // The width of a pixel over its height.
  std::uint64_t ticket = 0;  // If not 0, its place in a batch; see PictureTask::run_ahead().
};

}  // namespace thimble::tasks
