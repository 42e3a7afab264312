#include "tasks/picture_source.h"

#include "base/error.h"
#include "media/scratch_file.h"
#include "video/frame_rows.h"
#include "vision/letterbox_rows.h"

namespace thimble::tasks {

PictureSource::PictureSource(const PixelView& view) : pixels(vision::checked_view(view)) {}

vision::Size PictureSource::size() const {
  if (encoded != nullptr) return encoded->size();
  if (frame != nullptr) return frame->size();
  return rows != nullptr ? vision::Size{rows->width(), rows->height()} : vision::Size{pixels.width, pixels.height};
}

std::unique_ptr<RowSource> PictureSource::full_rows() const {
  THIMBLE_CHECK(rows == nullptr);
  if (encoded != nullptr) return encoded->full_rows(media::scratch_folder());
  if (frame != nullptr) return std::make_unique<video::FrameRows>(*frame);
  return std::make_unique<vision::ViewRows>(pixels);
}

}  // namespace thimble::tasks
