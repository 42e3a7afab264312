// libtiff can convert any TIFF to RGB, but only a whole strip at a time, and many files have one strip. It also
// multiplies by alpha, and knows few depths. So it converts only what needs its arithmetic, such as YCbCr and L*a*b*.
// Of grey, palette, RGB and CMYK pictures it gives the samples, and they are converted here.
#include "codecs/tiff.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "codecs/tiff_file.h"
#include "media/tiff_layout.h"

namespace thimble::codecs {
namespace {

using media::TiffLayout;
using Reading = TiffLayout::Reading;

// libtiff mends some tags, and of two with one number it may take the other. The buffers here rest on these.
void require_same_layout(const TiffFile& file, const TiffLayout& layout) {
  const auto has_size = [&](std::uint32_t width_tag, std::uint32_t height_tag, vision::Size size) {
    return std::cmp_equal(file.field<std::uint32_t>(width_tag), size.width) &&
           std::cmp_equal(file.field<std::uint32_t>(height_tag), size.height);
  };
  const bool is_planar = file.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE && layout.samples > 1;
  const bool has_same_samples = file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE) == layout.bits &&
                                file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) == layout.samples &&
                                is_planar == layout.is_planar;
  if (!has_size(TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH, layout.size) ||
      (TIFFIsTiled(file.get()) != 0) != layout.is_tiled ||
      (layout.is_tiled && !has_size(TIFFTAG_TILEWIDTH, TIFFTAG_TILELENGTH, layout.block)) ||
      (layout.reading() != Reading::converted && !has_same_samples))
    fail("the TIFF is damaged (its tags contradict each other)");
}

// The rows that libtiff decodes together.
int band_rows(const TiffFile& file, const TiffLayout& layout) {
  if (layout.reading() == Reading::rows) return 1;
  if (layout.is_tiled) return layout.block.height;
  return static_cast<int>(
      std::clamp<std::uint32_t>(file.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), 1, layout.size.height));
}

// Sample `index` of a row. libtiff has put whole words into this machine's order; other depths run from the top bit.
std::uint32_t sample_at(const std::uint8_t* row, std::size_t index, std::size_t bits) {
  const std::size_t first_bit = index * bits;
  if (bits % 8 == 0)
    return media::load_number({row + first_bit / 8, bits / 8}, std::endian::native == std::endian::big);
  const std::size_t bytes = divide_up(first_bit % 8 + bits, 8);
  return media::load_number({row + first_bit / 8, bytes}) >> (8 * bytes - first_bit % 8 - bits) & ((1U << bits) - 1);
}

class SampleRows final : public RowSource {
 public:
  SampleRows(const media::ByteSource& bytes, const TiffLayout& layout) : layout_(layout) {
    // A compressed strip can only be read forwards, so each plane that is read by rows has a reader of its own.
    const int readers = layout.is_planar && layout.reading() == Reading::rows ? layout.channels() : 1;
    while (std::ssize(files_) < readers) {
      const TiffFile& file = files_.emplace_back(bytes);
      require_same_layout(file, layout);
      if (layout.colours == TiffLayout::kYCbCr) TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    if (layout.colours == TiffLayout::kInks && files_[0].field<std::uint16_t>(TIFFTAG_INKSET) == INKSET_MULTIINK)
      fail("a TIFF with other inks than CMYK is not supported");
    if (layout.colours == TiffLayout::kPalette) read_palette();
    band_rows_ = band_rows(files_[0], layout);
    block_row_bytes_ =
        divide_up<std::size_t>(layout.block.width * (layout.is_planar ? 1 : layout.samples) * layout.bits, 8);
    TIFF* const tiff = files_[0].get();
    if ((layout.is_tiled ? TIFFTileRowSize64(tiff) : TIFFScanlineSize64(tiff)) != block_row_bytes_)
      fail("the TIFF is damaged (its tags contradict each other)");
    block_.resize(block_row_bytes_ * band_rows_);
    band_.resize(std::size_t{1} * layout.channels() * width() * band_rows_);
    row_.resize(std::size_t{3} * width());
  }

  int width() const override { return layout_.size.width; }
  int height() const override { return layout_.size.height; }

  const std::uint8_t* row(int y) override {
    while (y >= next_y_) read_band();
    const std::size_t pixels = width();
    const std::uint8_t* samples = &band_[(y % band_rows_) * pixels * layout_.channels()];
    if (layout_.channels() == 3) return samples;
    for (std::size_t x = 0; x < pixels; ++x) convert(samples + x * layout_.channels(), &row_[3 * x]);
    return row_.data();
  }

 private:
  void read_palette() {
    THIMBLE_CHECK(layout_.bits <= 8);
    std::array<const std::uint16_t*, 3> maps{};
    if (TIFFGetField(files_[0].get(), TIFFTAG_COLORMAP, maps.data(), &maps[1], &maps[2]) == 0)
      fail("the TIFF is damaged (it has no palette)");
    const std::size_t colours = std::size_t{1} << layout_.bits;
    // Old programs wrote 8 bits where 16 belong.
    const bool is_wide = std::ranges::any_of(
        maps, [&](const std::uint16_t* map) { return *std::max_element(map, map + colours) > 255; });
    for (std::size_t index = 0; index < colours; ++index) {
      for (std::size_t c = 0; c < 3; ++c)
        palette_[index][c] = static_cast<std::uint8_t>(maps[c][index] >> (is_wide ? 8 : 0));
    }
  }

  void convert(const std::uint8_t* samples, std::uint8_t* rgb) const {
    if (layout_.colours == TiffLayout::kPalette) {
      std::ranges::copy(palette_[*samples], rgb);
    } else if (layout_.colours == TiffLayout::kInks) {
      for (int c = 0; c < 3; ++c)
        rgb[c] = static_cast<std::uint8_t>(((255 - samples[c]) * (255 - samples[3]) + 127) / 255);
    } else {
      std::fill_n(rgb, 3, layout_.colours == TiffLayout::kWhiteIsZero ? 255 - *samples : *samples);
    }
  }

  void read_band() {
    const int rows = std::min(band_rows_, height() - next_y_);
    for (int plane = 0; plane < (layout_.is_planar ? layout_.channels() : 1); ++plane) {
      for (int x = 0; x < width(); x += layout_.block.width) {
        TiffFile::require(read_block(x, static_cast<std::uint16_t>(plane), rows), next_y_);
        for (int y = 0; y < rows; ++y) unpack(x, y, plane);
      }
    }
    next_y_ += rows;
  }

  bool read_block(int x, std::uint16_t plane, int rows) {
    if (layout_.reading() == Reading::rows)
      return TIFFReadScanline(files_[plane].get(), block_.data(), next_y_, plane) > 0;
    TIFF* const tiff = files_[0].get();
    const auto bytes = static_cast<tmsize_t>(layout_.is_tiled ? block_.size() : block_row_bytes_ * rows);
    return bytes == (layout_.is_tiled
                         ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, next_y_, 0, plane), block_.data(), bytes)
                         : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, next_y_, plane), block_.data(), bytes));
  }

  // From a row of the block into the band, at 8 bits a sample.
  void unpack(int first_x, int y, int plane) {
    const std::size_t channels = layout_.channels();
    const std::size_t pixels = std::min(layout_.block.width, width() - first_x);
    const std::size_t step = layout_.is_planar ? 1 : layout_.samples;
    const std::uint8_t* const in = &block_[y * block_row_bytes_];
    std::uint8_t* const out = &band_[(std::size_t{1} * y * width() + first_x) * channels + plane];
    const bool are_bytes = layout_.bits == 8 && layout_.sample_format != SAMPLEFORMAT_INT;
    for (std::size_t c = 0; c < (layout_.is_planar ? 1 : channels); ++c) {
      for (std::size_t x = 0; x < pixels; ++x)
        out[x * channels + c] = are_bytes ? in[x * step + c] : narrow(sample_at(in, x * step + c, layout_.bits));
    }
  }

  std::uint8_t narrow(std::uint32_t sample) const {
    const std::size_t bits = layout_.bits;
    if (layout_.colours == TiffLayout::kPalette) return static_cast<std::uint8_t>(sample);
    if (layout_.sample_format == SAMPLEFORMAT_INT && sample >> (bits - 1) != 0) return 0;  // It is negative.
    return static_cast<std::uint8_t>(bits >= 8 ? sample >> (bits - 8) : sample * 255 / ((1U << bits) - 1));
  }

  const TiffLayout layout_;
  std::deque<TiffFile> files_;
  std::array<std::array<std::uint8_t, 3>, 256> palette_{};
  int band_rows_ = 1;
  int next_y_ = 0;
  std::size_t block_row_bytes_ = 0;
  std::vector<std::uint8_t> block_;  // As libtiff gives it.
  std::vector<std::uint8_t> band_;   // Of whole rows, with a byte for each channel.
  std::vector<std::uint8_t> row_;
};

class ConvertedRows final : public RowSource {
 public:
  ConvertedRows(const media::ByteSource& bytes, const TiffLayout& layout)
      : size_(layout.size), file_(bytes), band_rows_(band_rows(file_, layout)), row_(std::size_t{3} * width()) {
    require_same_layout(file_, layout);
    band_.resize(std::size_t{1} * width() * band_rows_);
    char message[1024] = {};  // libtiff sets this size.
    const char* cause = message;
    if (TIFFRGBAImageBegin(&image_, file_.get(), /*stop=*/1, message) == 0)
      fail("this TIFF is not supported ({})", cause);
    image_.req_orientation = image_.orientation;
  }
  ~ConvertedRows() override { TIFFRGBAImageEnd(&image_); }

  int width() const override { return size_.width; }
  int height() const override { return size_.height; }

  const std::uint8_t* row(int y) override {
    if (y / band_rows_ != held_band_) {
      held_band_ = y / band_rows_;
      image_.row_offset = held_band_ * band_rows_;
      const int rows = std::min(band_rows_, height() - image_.row_offset);
      TiffFile::require(TIFFRGBAImageGet(&image_, band_.data(), width(), rows) != 0, image_.row_offset);
    }
    const std::uint32_t* pixel = &band_[std::size_t{1} * (y % band_rows_) * width()];
    for (std::size_t at = 0; at < row_.size(); at += 3, ++pixel) {
      row_[at] = TIFFGetR(*pixel);
      row_[at + 1] = TIFFGetG(*pixel);
      row_[at + 2] = TIFFGetB(*pixel);
    }
    return row_.data();
  }

 private:
  const vision::Size size_;
  const TiffFile file_;
  const int band_rows_;
  TIFFRGBAImage image_{};
  int held_band_ = -1;
  std::vector<std::uint32_t> band_;
  std::vector<std::uint8_t> row_;
};

}  // namespace

std::unique_ptr<RowSource> decode_tiff(const media::ByteSource& bytes) {
  const TiffLayout layout = media::read_tiff_layout(bytes);
  if (layout.reading() == Reading::converted) return std::make_unique<ConvertedRows>(bytes, layout);
  return std::make_unique<SampleRows>(bytes, layout);
}

}  // namespace thimble::codecs
