// A picture as Python hands it over, read in place.
#pragma once

#include "base/arithmetic.h"
#include "python/binding.h"
#include "streams/own_feed.h"
#include "tasks/picture_source.h"

namespace thimble::python {

class PictureArgument {
 public:
  // Takes a path as bytes, a flat array of encoded bytes, a frame, or rows by columns by channels in `format`.
  PictureArgument(nb::handle source, PixelFormat format);

  // Calls `use` with a tasks::PictureSource, and returns its size. It needs no GIL.
  template <class Use>
  vision::Size open(Use use) const {
    const auto with = [&](const tasks::PictureSource& source) {
      use(source);
      return source.size();
    };
    if (frame_ != nullptr) return with(*frame_);
    if (pixels_.width > 0) return with(pixels_);
    return with(array_.is_valid() ? media::Picture(encoded_) : media::Picture(path_));
  }

 private:
  nb::ndarray<const std::uint8_t, nb::device::cpu> array_;  // Keeps the bytes where they are.
  std::string path_;
  std::span<const std::byte> encoded_;
  PixelView pixels_;
  const video::Frame* frame_ = nullptr;
};

inline PictureArgument::PictureArgument(nb::handle source, PixelFormat format) {
  if (nb::isinstance<streams::KeptFrame>(source)) {
    frame_ = nb::cast<const streams::KeptFrame&>(source).decoded.get();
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
  // The last third of a planar picture's rows holds its chroma.
  const bool is_planar = format == PixelFormat::nv12 || format == PixelFormat::i420;
  pixels_ = {.data = array_.data(),
             .width = checked_cast<int>(array_.shape(1)),
             .height = checked_cast<int>(is_planar ? array_.shape(0) / 3 * 2 : array_.shape(0)),
             .stride_bytes = array_.shape(0) > 1 ? array_.stride(0) : 0,
             .format = format};
}

}  // namespace thimble::python
