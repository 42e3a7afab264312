// One of libtiff's readers on a ByteSource, with its errors as exceptions.
#pragma once

#include <tiffio.h>

#include <cstdint>
#include <memory>

#include "media/byte_source.h"

namespace thimble::codecs {

class TiffFile {
 public:
  // Borrows `bytes`.
  explicit TiffFile(const media::ByteSource& bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  // `T` is the tag's type, as libtiff documents it.
  template <class T>
  T field(std::uint32_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  // Call it after libtiff has decoded something. It carries on after some damage, and says so only in a message.
  static void require(bool has_worked, int y);

 private:
  const media::ByteSource& bytes_;
  std::uint64_t position_ = 0;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace thimble::codecs
