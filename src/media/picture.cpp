#include "media/picture.h"

#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "media/bmp_decoder.h"
#include "media/decoder_process.h"
#include "media/heif_layout.h"
#include "media/jpeg_decoder.h"
#include "media/png_decoder.h"
#include "media/signature.h"
#include "media/tiff_layout.h"
#include "media/turned_letterbox.h"
#include "media/turned_rows.h"
#include "media/webp_layout.h"
#include "vision/letterbox_rows.h"

namespace thimble::media {
namespace {

PictureHeader read_header(const ByteSource& bytes) {
  const Signature signature(bytes);
  const std::optional<Codec> codec = signature.codec();
  if (codec == Codec::jpeg) return read_jpeg_header(bytes);
  if (codec == Codec::png) return read_png_header(bytes);
  if (codec == Codec::bmp) return read_bmp_header(bytes);
  if (codec == Codec::tiff) return read_tiff_header(bytes);
  if (codec == Codec::webp) return read_webp_header(bytes);
  if (codec == Codec::heif) return read_heif_header(bytes);
  signature.fail_as_no_picture();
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
  checked_picture_size(size().width, size().height);
}

PictureFormat Picture::saved_format() const {
  return header_.codec == Codec::jpeg || header_.codec == Codec::heif ? PictureFormat::jpeg : PictureFormat::png;
}

std::string Picture::cost_note() const {
  const auto [width, height] = size();
  if (is_progressive())
    return format("a progressive JPEG of {} x {} takes far more to decode than a baseline one", width, height);
  if (!needs_helper()) return {};
  return format("this picture of {} x {} is decoded by a helper program, which a JPEG, PNG or BMP does without", width,
                height);
}

vision::Size Picture::size() const {
  const vision::Size stored = header_.stored_size;
  return header_.orientation.transposes ? vision::Size{stored.height, stored.width} : stored;
}

std::unique_ptr<RowSource> Picture::stored_rows() const {
  if (needs_helper()) return decode_in_helper(bytes_, header_, is_held_);
  if (header_.codec == Codec::bmp) return decode_bmp(bytes_, header_);
  return header_.codec == Codec::jpeg ? decode_jpeg(bytes_, header_) : decode_png(bytes_, header_);
}

std::size_t Picture::stored_rows_bytes() const {
  return header_.decoder_bytes + (needs_helper() ? bytes_beside_helper(bytes_, header_) : 0);
}

std::unique_ptr<RowSource> Picture::rows(const vision::Letterbox& box) const {
  THIMBLE_CHECK(box.source == size());
  if (header_.orientation.is_upright()) return std::make_unique<StreamedLetterbox>(stored_rows(), box);
  return letterbox_turned(*stored_rows(), header_.orientation, box);
}

std::size_t Picture::decoding_bytes(const vision::Letterbox& box) const {
  const std::size_t resizing = header_.orientation.is_upright() ? vision::LetterboxRows::memory_bytes(box.target.width)
                                                                : turned_letterbox_bytes(box);
  return stored_rows_bytes() + resizing + kHeapSlackBytes;
}

std::unique_ptr<RowSource> Picture::full_rows(const std::string& scratch_folder) const {
  if (header_.orientation.is_upright()) return stored_rows();
  return turn_upright(*stored_rows(), header_.orientation, scratch_folder);
}

std::size_t Picture::full_decoding_bytes() const {
  return stored_rows_bytes() + (header_.orientation.is_upright() ? 0 : turned_rows_bytes(size())) + kHeapSlackBytes;
}

std::size_t usual_decoding_bytes(vision::Size target) {
  // 4:4:0 sampling at 8192 pixels needs the most; a test holds this figure to the decoders' own.
  constexpr std::size_t kWidestDecoderBytes = 480 * kKiB;
  return kWidestDecoderBytes + vision::LetterboxRows::memory_bytes(target.width) + kHeapSlackBytes;
}

std::size_t turning_bytes(vision::Size target) {
  return turned_letterbox_bytes(vision::letterbox(target, target, vision::Fit::stretch));
}

}  // namespace thimble::media
