#include "media/picture.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "media/jpeg_decoder.h"
#include "media/png_decoder.h"
#include "media/turned_letterbox.h"
#include "media/turned_rows.h"
#include "vision/letterbox_rows.h"

namespace thimble::media {
namespace {

constexpr std::string_view kJpegSignature = "\xFF\xD8\xFF";
constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";

std::string read_start(const ByteSource& bytes) {
  std::uint8_t start[32];
  return {reinterpret_cast<const char*>(start), bytes.read_some(0, start)};
}

// Null if the format is not one that people mistake for a supported picture.
const char* name_other_format(std::string_view start) {
  const auto has = [&](std::size_t at, std::string_view text) {
    return start.size() > at && start.substr(at).starts_with(text);
  };
  if (has(0, "RIFF") && has(8, "WEBP")) return "a WebP picture";
  if (has(0, "GIF8")) return "a GIF picture";
  if (has(0, "BM")) return "a BMP picture";
  if (has(0, "II*") || has(0, {"MM\0*", 4})) return "a TIFF or camera raw picture";
  if (has(0, "\xFF\x0A") || has(4, "JXL ")) return "a JPEG XL picture";
  if (has(4, "ftypavi")) return "an AVIF picture";
  if (has(4, "ftyphe") || has(4, "ftypmif1")) return "a HEIF picture";
  if (has(4, "ftyp") || has(0, "\x1A\x45\xDF\xA3") || (has(0, "RIFF") && has(8, "AVI "))) return "a video";
  if (has(0, "%PDF")) return "a PDF document";
  return nullptr;
}

PictureHeader read_header(const ByteSource& bytes) {
  const std::string start = read_start(bytes);
  if (start.starts_with(kJpegSignature)) return read_jpeg_header(bytes);
  if (start.starts_with(kPngSignature)) return read_png_header(bytes);
  if (start.empty()) fail("the file is empty");
  if (start.starts_with("version https://git-lfs"))
    fail("this is a Git LFS pointer, not a picture; run `git lfs pull`");
  if (start.starts_with(kPngSignature.substr(0, 4))) fail("the PNG is damaged (its signature is cut short or altered)");
  if (const char* other = name_other_format(start)) fail("this is {}; only JPEG and PNG pictures are read here", other);
  if (std::ranges::none_of(start, [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; }))
    fail("this is not a JPEG or PNG picture, but text; if it lists files, name those as the sources");
  fail("this is not a JPEG or PNG picture");
}

class StreamedLetterbox final : public RowSource {
 public:
  StreamedLetterbox(std::unique_ptr<RowSource> decoder, const vision::Letterbox& box) : decoder_(std::move(decoder)) {
    rows_.start(*decoder_, box);
  }

  int width() const override { return rows_.width(); }
  int height() const override { return rows_.height(); }
  const std::uint8_t* row(int y) override { return rows_.row(y); }

 private:
  std::unique_ptr<RowSource> decoder_;
  vision::LetterboxRows rows_;
};

// Small objects, and malloc's rounding of the rest.
constexpr std::size_t kHeapSlackBytes = 8 * kKiB;

}  // namespace

Picture::Picture(ByteSource bytes) : bytes_(std::move(bytes)), header_(read_header(bytes_)) {
  const auto [width, height] = size();
  if (std::int64_t{width} * height > kMaxPicturePixels || width > kMaxPictureSide || height > kMaxPictureSide) {
    fail("the picture is {} x {} pixels; the limit is {} pixels, and {} on a side", width, height, kMaxPicturePixels,
         kMaxPictureSide);
  }
}

vision::Size Picture::size() const {
  const vision::Size stored = header_.stored_size;
  return header_.orientation.transposes ? vision::Size{stored.height, stored.width} : stored;
}

std::unique_ptr<RowSource> Picture::stored_rows() const {
  return format() == PictureFormat::jpeg ? decode_jpeg(bytes_, header_) : decode_png(bytes_, header_);
}

std::unique_ptr<RowSource> Picture::rows(const vision::Letterbox& box) const {
  THIMBLE_CHECK(box.source == size());
  if (header_.orientation.is_upright()) return std::make_unique<StreamedLetterbox>(stored_rows(), box);
  return letterbox_turned(*stored_rows(), header_.orientation, box);
}

std::size_t Picture::decoding_bytes(const vision::Letterbox& box) const {
  const std::size_t resizing = header_.orientation.is_upright() ? vision::LetterboxRows::memory_bytes(box.target.width)
                                                                : turned_letterbox_bytes(box);
  return header_.decoder_bytes + resizing + kHeapSlackBytes;
}

std::unique_ptr<RowSource> Picture::full_rows(const std::string& scratch_folder) const {
  if (header_.orientation.is_upright()) return stored_rows();
  return turn_upright(*stored_rows(), header_.orientation, scratch_folder);
}

std::size_t Picture::full_decoding_bytes() const {
  return header_.decoder_bytes + (header_.orientation.is_upright() ? 0 : turned_rows_bytes(size())) + kHeapSlackBytes;
}

std::size_t usual_decoding_bytes(vision::Size target) {
  // 4:4:0 sampling at 8192 pixels needs the most; a test holds this figure to the decoders' own.
  constexpr std::size_t kWidestDecoderBytes = 480 * kKiB;
  return kWidestDecoderBytes + vision::LetterboxRows::memory_bytes(target.width) + kHeapSlackBytes;
}

std::size_t turning_bytes(vision::Size target) {
  return turned_letterbox_bytes(vision::letterbox(target, target, vision::Fit::stretch));
}

bool has_picture_signature(const std::string& path) {
  try {
    const std::string start = read_start(ByteSource(path));
    return start.starts_with(kJpegSignature) || start.starts_with(kPngSignature);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace thimble::media
