// An encoded picture, recognised by its content. Opening reads only the header, so the cost of decoding is known
// before any of it is paid. Rows are upright 8-bit RGB: alpha is dropped, and gamma and colour profiles are ignored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/row_source.h"
#include "media/byte_source.h"
#include "media/picture_header.h"
#include "vision/letterbox.h"

namespace thimble::media {

// The widest picture or frame that is allowed for before it has been seen.
inline constexpr int kUsualMostWidth = 8192;

// Errors name the cause but not the file, which the caller knows. Each source of rows decodes afresh, and must not
// outlive the picture.
class Picture {
 public:
  explicit Picture(const std::string& path) : Picture(ByteSource(path)) {}
  // Borrows `encoded`.
  explicit Picture(std::span<const std::byte> encoded) : Picture(ByteSource(encoded)) {}
  Picture(const Picture&) = delete;
  Picture& operator=(const Picture&) = delete;

  // JPEG for what cameras and phones write, and otherwise PNG.
  PictureFormat saved_format() const;

  // Once turned upright as its EXIF orientation says.
  vision::Size size() const;

  // A multi-scan JPEG, whose decoder holds the whole picture.
  bool is_progressive() const { return header_.is_multi_scan; }
  // For a refusal: why it takes more to decode than most pictures. Empty if it does not.
  std::string cost_note() const;

  // From now on, a decoder in a helper program fails rather than pass its share of decoding_bytes(), as the others
  // always do. That share is only a forecast, so without a budget it is better left unenforced.
  void hold_to_stated_bytes() const { is_held_ = true; }

  // The upright picture, resized and padded. `box.source` is size(). Damage throws here or from row().
  std::unique_ptr<RowSource> rows(const vision::Letterbox& box) const;

  // The most that rows(box) adds to the resident set, code aside. It includes any helper program.
  std::size_t decoding_bytes(const vision::Letterbox& box) const;

  // The upright picture at its own size. One that must be turned goes through a nameless file in `scratch_folder`.
  std::unique_ptr<RowSource> full_rows(const std::string& scratch_folder) const;
  std::size_t full_decoding_bytes() const;

 private:
  explicit Picture(ByteSource bytes);

  bool needs_helper() const { return header_.data_limit_bytes > 0; }
  std::unique_ptr<RowSource> stored_rows() const;
  std::size_t stored_rows_bytes() const;

  ByteSource bytes_;
  PictureHeader header_;
  mutable bool is_held_ = false;
};

// What to set aside for pictures not yet seen: decoding_bytes() of any colour baseline JPEG or plain PNG that is
// stored upright and up to kUsualMostWidth pixels wide.
std::size_t usual_decoding_bytes(vision::Size target);

// What EXIF orientation can add to that: a copy of the network's input in 8 bits.
std::size_t turning_bytes(vision::Size target);

}  // namespace thimble::media
