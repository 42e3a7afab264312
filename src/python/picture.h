// A picture as Python hands it over, read in place.
#pragma once

#include <optional>

#include "base/arithmetic.h"
#include "python/binding.h"
#include "streams/own_feed.h"
#include "tasks/picture_source.h"

namespace thimble::python {

class PictureArgument {
 public:
  // Takes a path as bytes, a flat array of encoded bytes, a frame, or rows by columns by channels in `format`.
  PictureArgument(nb::handle source, PixelFormat format);

  // An encoded picture's header is read into `header`, which the result borrows. It needs no GIL.
  tasks::PictureSource source(std::optional<media::Picture>& header) const {
    if (frame_ != nullptr) return *frame_;
    if (pixels_.width > 0) return pixels_;
    return array_.is_valid() ? header.emplace(encoded_) : header.emplace(path_);
  }

  // Calls `use` with that, and returns its size.
  template <class Use>
  vision::Size open(Use use) const {
    std::optional<media::Picture> header;
    const tasks::PictureSource opened = source(header);
    use(opened);
    return opened.size();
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
