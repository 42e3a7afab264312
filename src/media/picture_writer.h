// Writes rows as a JPEG or PNG file as they come, so the picture is never held whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/file.h"
#include "base/row_source.h"
#include "media/picture_header.h"

namespace thimble::media {

// The file appears whole, on commit(), or not at all. JPEG is baseline, at quality 92.
class PictureWriter {
 public:
  class Encoder;

  // `channels` is 1 for grey or 3 for RGB.
  PictureWriter(PictureFormat format, const std::string& path, int width, int height, int channels);
  ~PictureWriter();

  // From the top, packed.
  void write_row(const std::uint8_t* row);
  // After the last row.
  void commit();

 private:
  AtomicFile file_;
  std::unique_ptr<Encoder> encoder_;
};

void write_picture(RowSource& rows, PictureFormat format, const std::string& path);

// The bytes of a JPEG file, or none if they would be more than `most_bytes`.
std::string jpeg_in_memory(RowSource& rows, int quality, std::size_t most_bytes);

// The most that writing adds to the resident set, code aside.
std::size_t writing_bytes(PictureFormat format, int width);

}  // namespace thimble::media
