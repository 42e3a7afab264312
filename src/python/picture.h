// A picture as Python hands it over, read in place.
#pragma once

#include "base/arithmetic.h"
#include "media/picture.h"
#include "python/binding.h"
#include "thimble/pixels.h"
#include "video/allowance.h"
#include "video/frame.h"

namespace thimble::python {

struct Frame {
  std::shared_ptr<video::Allowance> allowance;  // The decoder's buffer goes back to it.
  video::FramePtr decoded;
};

class PictureArgument {
 public:
  // Takes a path as bytes, a flat array of encoded bytes, rows by columns by channels, or a Frame.
  PictureArgument(nb::handle source, bool is_bgr);

  // Calls the one that suits: with a media::Picture or PixelView, or with a video::Frame. It needs no GIL.
  template <class OnStill, class OnFrame>
  vision::Size visit(OnStill on_still, OnFrame on_frame) const {
    if (frame_ != nullptr) {
      on_frame(*frame_);
      return frame_->size();
    }
    if (pixels_.width > 0) {
      on_still(pixels_);
      return {pixels_.width, pixels_.height};
    }
    const media::Picture picture = array_.is_valid() ? media::Picture(encoded_) : media::Picture(path_);
    on_still(picture);
    return picture.size();
  }

 private:
  nb::ndarray<const std::uint8_t, nb::device::cpu> array_;  // Keeps the bytes where they are.
  std::string path_;
  std::span<const std::byte> encoded_;
  PixelView pixels_;
  const video::Frame* frame_ = nullptr;
};

inline PictureArgument::PictureArgument(nb::handle source, bool is_bgr) {
  if (nb::isinstance<Frame>(source)) {
    frame_ = nb::cast<const Frame&>(source).decoded.get();
    return;
  }
  if (nb::isinstance<nb::bytes>(source)) {
    path_ = string_of(nb::borrow<nb::bytes>(source));
    return;
  }
  array_ = nb::cast<decltype(array_)>(source, /*convert=*/false);
  if (array_.ndim() == 1) {
    encoded_ = std::as_bytes(std::span(array_.data(), array_.size()));
    return;
  }
  const PixelFormat colour = is_bgr ? PixelFormat::bgr : PixelFormat::rgb;
  const PixelFormat with_alpha = is_bgr ? PixelFormat::bgra : PixelFormat::rgba;
  pixels_ = {.data = array_.data(),
             .width = checked_cast<int>(array_.shape(1)),
             .height = checked_cast<int>(array_.shape(0)),
             .stride_bytes = array_.shape(0) > 1 ? array_.stride(0) : 0,
             .format = array_.shape(2) == 1 ? PixelFormat::grey : (array_.shape(2) == 3 ? colour : with_alpha)};
}

}  // namespace thimble::python
