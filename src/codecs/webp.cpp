// libwebp cannot pause after a row, but it can crop, and then holds no more of its output than the crop. So a large
// picture is decoded once for each of a few bands.
#include "codecs/webp.h"

#include <webp/decode.h>

#include <algorithm>
#include <new>
#include <vector>

#include "media/webp_layout.h"

namespace thimble::codecs {
namespace {

using media::WebpLayout;

class WebpRows final : public RowSource {
 public:
  explicit WebpRows(const media::ByteSource& bytes)
      : layout_(media::read_webp_layout(bytes)),
        chunk_(layout_.chunk_bytes),
        band_(layout_.band_bytes()),
        row_(std::size_t{3} * width()) {
    int coded_width = 0;
    int coded_height = 0;
    if (!bytes.read(layout_.chunk_offset, chunk_) ||
        WebPGetInfo(chunk_.data(), chunk_.size(), &coded_width, &coded_height) == 0 ||
        vision::Size{coded_width, coded_height} != layout_.size)
      fail("the WebP is damaged (libwebp does not accept its header)");
  }

  int width() const override { return layout_.canvas.width; }
  int height() const override { return layout_.canvas.height; }

  // Around an animation's first frame, the canvas is black.
  const std::uint8_t* row(int y) override {
    std::ranges::fill(row_, 0);
    y -= layout_.top;
    if (y < 0 || y >= layout_.size.height) return row_.data();
    if (y / layout_.band_rows() != held_band_) decode_band(y / layout_.band_rows());
    std::copy_n(&band_[(y - first_row_) * stride_bytes()], stride_bytes(), &row_[std::size_t{3} * layout_.left]);
    return row_.data();
  }

 private:
  std::size_t stride_bytes() const { return std::size_t{3} * layout_.size.width; }

  void decode_band(int band) {
    first_row_ = std::max(band * layout_.band_rows() - WebpLayout::kOverlapRows, 0);
    const int end = std::min((band + 1) * layout_.band_rows() + WebpLayout::kOverlapRows, layout_.size.height);
    WebPDecoderConfig config;
    if (WebPInitDecoderConfig(&config) == 0) fail("the installed libwebp is not the one that thimble was built for");
    config.options.use_cropping = 1;
    config.options.crop_top = first_row_;
    config.options.crop_width = layout_.size.width;
    config.options.crop_height = end - first_row_;
    config.output.colorspace = MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = {band_.data(), static_cast<int>(stride_bytes()), band_.size()};
    const VP8StatusCode status = WebPDecode(chunk_.data(), chunk_.size(), &config);
    if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
    if (status != VP8_STATUS_OK) fail("the WebP is damaged before row {} of {}", end, layout_.size.height);
    held_band_ = band;
  }

  const WebpLayout layout_;
  std::vector<std::uint8_t> chunk_;
  std::vector<std::uint8_t> band_;
  std::vector<std::uint8_t> row_;
  int held_band_ = -1;
  int first_row_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> decode_webp(const media::ByteSource& bytes) { return std::make_unique<WebpRows>(bytes); }

}  // namespace thimble::codecs
