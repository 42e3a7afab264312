#include "media/png_decoder.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <optional>

#include "media/codec_guard.h"
#include "media/png_memory.h"

namespace thimble::media {
namespace {

constexpr int kPasses = PNG_INTERLACE_ADAM7_PASSES;
// zlib's window, and in some builds of it the tables too.
constexpr std::size_t kInflateBytes = 44 * 1024;

struct PngLayout {
  vision::Size size;
  std::size_t pixel_bytes = 0;  // At the widest step on the way to RGB.
  bool is_interlaced = false;
  Orientation orientation;

  std::size_t rgb_row_bytes() const {
    return round_up(3 * static_cast<std::size_t>(size.width), Workspace::kAlignment);
  }
  // libpng keeps the current row and the one before.
  std::size_t stream_bytes() const { return kInflateBytes + 2 * pixel_bytes * (size.width + std::size_t{8}); }
  std::size_t streams() const { return is_interlaced ? kPasses : 1; }
  std::size_t workspace_bytes() const { return streams() * stream_bytes() + 2 * rgb_row_bytes(); }
};

[[noreturn]] void fail_in_header(const ByteSource& bytes) {
  fail("PNG data ends at byte {}, in the header", bytes.size());
}

// Walks the chunks before the pixels. libpng checks them all again, but allocates as it does.
PngLayout read_png_layout(const ByteSource& bytes) {
  constexpr std::uint64_t kSignatureBytes = 8;
  constexpr std::uint64_t kChunkFrameBytes = 12;
  std::uint8_t first[21];  // Length, type, width, height, depth, colour type, compression, filter, interlace.
  if (!bytes.read(kSignatureBytes, first)) fail_in_header(bytes);
  if (std::memcmp(first + 4, "CgBI", 4) == 0) fail("this is Apple's CgBI variant of PNG; save it as a standard PNG");
  if (std::memcmp(first + 4, "IHDR", 4) != 0) fail("the PNG is damaged (it does not begin with an IHDR chunk)");
  const std::uint32_t width = load_number({first + 8, 4});
  const std::uint32_t height = load_number({first + 12, 4});
  if (width == 0 || height == 0 || width > INT_MAX || height > INT_MAX) {
    fail("the PNG is damaged (its header says {} x {} pixels)", width, height);
  }
  PngLayout layout{.size = {static_cast<int>(width), static_cast<int>(height)},
                   .pixel_bytes = first[16] == 16 ? 8U : 4U,
                   .is_interlaced = first[20] != PNG_INTERLACE_NONE};

  for (std::uint64_t offset = kSignatureBytes;;) {
    std::uint8_t chunk[8];
    if (!bytes.read(offset, chunk)) fail_in_header(bytes);
    const bool has_name = std::all_of(chunk + 4, chunk + 8, [](int c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; });
    if (!has_name) fail("the PNG is damaged (no chunk begins at byte {})", offset);
    if (std::memcmp(chunk + 4, "IDAT", 4) == 0) return layout;
    const std::uint32_t length = load_number({chunk, 4});
    if (std::memcmp(chunk + 4, "eXIf", 4) == 0) layout.orientation = read_exif_orientation(bytes, offset + 8, length);
    offset += kChunkFrameBytes + length;
  }
}

// One libpng reader: the rows in the order of the file, which if interlaced is pass after pass.
class PngStream {
 public:
  explicit PngStream(const ByteSource& bytes) : bytes_(bytes) {}
  PngStream(const PngStream&) = delete;
  PngStream& operator=(const PngStream&) = delete;
  ~PngStream() { png_destroy_read_struct(&png_, &info_, nullptr); }

  void start(const PngLayout& layout, Workspace& workspace);

  // `out` is null to skip the row. `y` is for messages.
  void read_row(int y, std::uint8_t* out) {
    y_ = y;
    guard_.run([&] { png_read_row(png_, out, nullptr); });
  }

 private:
  static PngStream& of(png_structp png) { return *static_cast<PngStream*>(png_get_error_ptr(png)); }

  void ask_for_rgb();
  void read_bytes(std::span<std::uint8_t> out);

  const ByteSource& bytes_;
  int height_ = 0;
  int y_ = 0;
  std::uint64_t offset_ = 0;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  CodecGuard guard_;
};

void PngStream::start(const PngLayout& layout, Workspace& workspace) {
  height_ = layout.size.height;
  const png_error_ptr report = [](png_structp png, png_const_charp cause) {
    of(png).guard_.abandon("the PNG is damaged ({})", cause);
  };
  guard_.run([&] {
    png_ = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, this, report, ignore_png_warning, &workspace,
                                    allocate_for_png, free_for_png);
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) guard_.abandon("cannot start libpng");
    png_set_read_fn(png_, nullptr,
                    [](png_structp png, png_bytep out, std::size_t count) { of(png).read_bytes({out, count}); });
    // Text and colour profiles are skipped unread, so their size does not matter.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_chunk_malloc_max(png_, 0);
    png_read_info(png_, info_);
    ask_for_rgb();
    png_read_update_info(png_, info_);
    if (png_get_rowbytes(png_, info_) != 3 * static_cast<std::size_t>(layout.size.width) ||
        png_get_image_height(png_, info_) != static_cast<png_uint_32>(height_)) {
      guard_.abandon("the file changed while it was being read");
    }
  });
}

void PngStream::ask_for_rgb() {
  png_set_expand(png_);
  png_set_strip_16(png_);
  png_set_strip_alpha(png_);
  // Asked of a colour picture, this would double libpng's rows.
  if ((png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) == 0) png_set_gray_to_rgb(png_);
}

void PngStream::read_bytes(std::span<std::uint8_t> out) {
  guard_.call_out([&] {
    if (!bytes_.read(offset_, out)) fail("PNG data ends at byte {}, in row {} of {}", bytes_.size(), y_, height_);
  });
  offset_ += out.size();
}

// An interlaced file holds seven sparse pictures, one after the other. A reader for each, wound forward to its
// pass, yields whole rows in order. That inflates the data twice over, but never holds the picture.
class PngDecoder final : public RowSource {
 public:
  PngDecoder(const ByteSource& bytes, const PngLayout& layout);

  int width() const override { return layout_.size.width; }
  int height() const override { return layout_.size.height; }
  const std::uint8_t* row(int y) override;

 private:
  int pass_columns(int pass) const { return PNG_PASS_COLS(width(), pass); }
  int pass_rows(int pass) const { return pass_columns(pass) == 0 ? 0 : PNG_PASS_ROWS(height(), pass); }
  void open_passes(const ByteSource& bytes);
  void read_interlaced_row(bool is_wanted);

  PngLayout layout_;
  Workspace workspace_;
  std::uint8_t* row_;
  std::uint8_t* pass_row_;
  std::array<std::optional<PngStream>, kPasses> streams_;
  int next_y_ = 0;
};

PngDecoder::PngDecoder(const ByteSource& bytes, const PngLayout& layout)
    : layout_(layout),
      workspace_(layout.workspace_bytes()),
      row_(static_cast<std::uint8_t*>(workspace_.allocate(layout.rgb_row_bytes()))),
      pass_row_(static_cast<std::uint8_t*>(workspace_.allocate(layout.rgb_row_bytes()))) {
  if (layout.is_interlaced) {
    open_passes(bytes);
  } else {
    streams_[0].emplace(bytes).start(layout_, workspace_);
  }
}

void PngDecoder::open_passes(const ByteSource& bytes) {
  int rows_before = 0;
  for (int pass = 0; pass < kPasses; ++pass) {
    if (pass_rows(pass) == 0) continue;
    PngStream& stream = streams_[pass].emplace(bytes);
    stream.start(layout_, workspace_);
    for (int i = 0; i < rows_before; ++i) stream.read_row(0, nullptr);
    rows_before += pass_rows(pass);
  }
}

const std::uint8_t* PngDecoder::row(int y) {
  THIMBLE_CHECK(y < height() && y + 1 >= next_y_);
  for (; next_y_ <= y; ++next_y_) {
    if (layout_.is_interlaced) {
      read_interlaced_row(next_y_ == y);
    } else {
      streams_[0]->read_row(next_y_, next_y_ == y ? row_ : nullptr);
    }
  }
  return row_;
}

void PngDecoder::read_interlaced_row(bool is_wanted) {
  for (int pass = 0; pass < kPasses; ++pass) {
    if (!streams_[pass] || PNG_ROW_IN_INTERLACE_PASS(next_y_, pass) == 0) continue;
    streams_[pass]->read_row(next_y_, is_wanted ? pass_row_ : nullptr);
    if (!is_wanted) continue;
    const int columns = pass_columns(pass);
    for (int x = 0; x < columns; ++x) std::memcpy(row_ + 3 * PNG_COL_FROM_PASS_COL(x, pass), pass_row_ + 3 * x, 3);
  }
}

PictureHeader describe(const PngLayout& layout) {
  return {.codec = Codec::png,
          .stored_size = layout.size,
          .orientation = layout.orientation,
          .decoder_bytes =
              round_to_pages(layout.workspace_bytes()) + layout.streams() * kPngHeapBytes + sizeof(PngDecoder)};
}

}  // namespace

PictureHeader read_png_header(const ByteSource& bytes) { return describe(read_png_layout(bytes)); }

std::unique_ptr<RowSource> decode_png(const ByteSource& bytes, const PictureHeader& header) {
  const PngLayout layout = read_png_layout(bytes);
  require_unchanged(header, describe(layout));
  return std::make_unique<PngDecoder>(bytes, layout);
}

}  // namespace thimble::media
