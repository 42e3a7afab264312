#include "media/picture_writer.h"

#include <functional>
#include <memory>
#include <span>

#include "base/byte_size.h"
#include "media/jpeg_memory.h"
#include "media/png_memory.h"

namespace thimble::media {

class PictureWriter::Encoder {
 public:
  virtual ~Encoder() = default;

  virtual void start(int width, int height, int channels) = 0;
  virtual void write_row(const std::uint8_t* row) = 0;
  virtual void finish() = 0;
};

namespace {

constexpr int kJpegQuality = 92;
// Photographs gain little from searching harder, and take several times as long.
constexpr int kDeflateLevel = 2;
constexpr int kDeflateMemoryLevel = 7;

// 16 rows of luma and 8 of each half-width chroma wait for the transform, and 2 of each channel for downsampling.
std::size_t jpeg_workspace_bytes(int width) { return kJpegTableBytes + 30 * jpeg_row_bytes(width + std::size_t{128}); }

// zlib's window and hash chains, and the row before and after filtering.
std::size_t png_workspace_bytes(int width) { return 288 * kKiB + 2 * 3 * static_cast<std::size_t>(width); }

using TakeBytes = std::function<void(std::span<const std::byte>)>;

class JpegWriter final : public PictureWriter::Encoder, private JpegClient {
 public:
  JpegWriter(TakeBytes take, int quality);
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() override { jpeg_destroy_compress(&jpeg_); }

  void start(int width, int height, int channels) override;
  void write_row(const std::uint8_t* row) override;
  void finish() override;

 private:
  static JpegWriter& of(void* client) { return static_cast<JpegWriter&>(*static_cast<JpegClient*>(client)); }

  void flush(std::size_t count);

  const TakeBytes take_;
  const int quality_;
  jpeg_compress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_destination_mgr destination_{};
  std::uint8_t buffer_[16 * 1024];
};

JpegWriter::JpegWriter(TakeBytes take, int quality) : take_(std::move(take)), quality_(quality) {
  jpeg_.client_data = static_cast<JpegClient*>(this);
  jpeg_.err = jpeg_std_error(&errors_);
  errors_.error_exit = [](j_common_ptr codec) {
    char text[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, text);
    of(codec->client_data).guard.abandon("cannot encode the JPEG ({})", static_cast<const char*>(text));
  };
  destination_.init_destination = [](j_compress_ptr codec) { of(codec->client_data).flush(0); };
  destination_.empty_output_buffer = [](j_compress_ptr codec) -> boolean {
    of(codec->client_data).flush(sizeof buffer_);
    return TRUE;
  };
  destination_.term_destination = [](j_compress_ptr codec) {
    of(codec->client_data).flush(sizeof buffer_ - codec->dest->free_in_buffer);
  };
}

void JpegWriter::write_row(const std::uint8_t* row) {
  auto* samples = const_cast<std::uint8_t*>(row);  // libjpeg only reads them.
  guard.run([&] { jpeg_write_scanlines(&jpeg_, &samples, 1); });
}

void JpegWriter::finish() {
  guard.run([&] { jpeg_finish_compress(&jpeg_); });
}

void JpegWriter::start(int width, int height, int channels) {
  workspace = Workspace(jpeg_workspace_bytes(width));
  guard.run([&] {
    jpeg_create_compress(&jpeg_);
    use_workspace(*jpeg_.mem);
    jpeg_.dest = &destination_;
    jpeg_.image_width = width;
    jpeg_.image_height = height;
    jpeg_.input_components = channels;
    jpeg_.in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg_);
    jpeg_set_quality(&jpeg_, quality_, TRUE);
    jpeg_start_compress(&jpeg_, TRUE);
  });
}

void JpegWriter::flush(std::size_t count) {
  guard.call_out([&] { take_(std::as_bytes(std::span(buffer_, count))); });
  destination_.next_output_byte = buffer_;
  destination_.free_in_buffer = sizeof buffer_;
}

class PngWriter final : public PictureWriter::Encoder {
 public:
  explicit PngWriter(AtomicFile& file) : file_(file) {}
  PngWriter(const PngWriter&) = delete;
  PngWriter& operator=(const PngWriter&) = delete;
  ~PngWriter() override { png_destroy_write_struct(&png_, &info_); }

  void start(int width, int height, int channels) override;
  void write_row(const std::uint8_t* row) override;
  void finish() override;

 private:
  static PngWriter& of(png_structp png) { return *static_cast<PngWriter*>(png_get_error_ptr(png)); }

  AtomicFile& file_;
  Workspace workspace_;
  CodecGuard guard_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

void PngWriter::write_row(const std::uint8_t* row) {
  guard_.run([&] { png_write_row(png_, row); });
}

void PngWriter::finish() {
  guard_.run([&] { png_write_end(png_, nullptr); });
}

void PngWriter::start(int width, int height, int channels) {
  workspace_ = Workspace(png_workspace_bytes(width));
  const png_error_ptr report = [](png_structp png, png_const_charp cause) {
    of(png).guard_.abandon("cannot encode the PNG ({})", cause);
  };
  const png_rw_ptr write_bytes = [](png_structp png, png_bytep bytes, std::size_t count) {
    of(png).guard_.call_out([&] { of(png).file_.write(std::as_bytes(std::span(bytes, count))); });
  };
  guard_.run([&] {
    png_ = png_create_write_struct_2(PNG_LIBPNG_VER_STRING, this, report, ignore_png_warning, &workspace_,
                                     allocate_for_png, free_for_png);
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) guard_.abandon("cannot start libpng");
    png_set_write_fn(png_, nullptr, write_bytes, [](png_structp) {});
    png_set_IHDR(png_, info_, width, height, 8, channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_filter(png_, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    png_set_compression_level(png_, kDeflateLevel);
    png_set_compression_mem_level(png_, kDeflateMemoryLevel);
    png_write_info(png_, info_);
  });
}

}  // namespace

PictureWriter::PictureWriter(PictureFormat format, const std::string& path, int width, int height, int channels)
    : file_(path) {
  if (format == PictureFormat::jpeg) {
    encoder_ =
        std::make_unique<JpegWriter>([this](std::span<const std::byte> bytes) { file_.write(bytes); }, kJpegQuality);
  } else {
    encoder_ = std::make_unique<PngWriter>(file_);
  }
  encoder_->start(width, height, channels);
}

PictureWriter::~PictureWriter() = default;

void PictureWriter::write_row(const std::uint8_t* row) { encoder_->write_row(row); }

void PictureWriter::commit() {
  encoder_->finish();
  file_.commit();
}

void write_picture(RowSource& rows, PictureFormat format, const std::string& path) {
  PictureWriter writer(format, path, rows.width(), rows.height(), 3);
  for (int y = 0; y < rows.height(); ++y) writer.write_row(rows.row(y));
  writer.commit();
}

std::string jpeg_in_memory(RowSource& rows, int quality, std::size_t most_bytes) {
  std::string file;
  bool is_too_large = false;
  const auto take = [&](std::span<const std::byte> bytes) {
    is_too_large = is_too_large || file.size() + bytes.size() > most_bytes;
    if (!is_too_large) file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  const auto writer = std::make_unique<JpegWriter>(take, quality);
  writer->start(rows.width(), rows.height(), 3);
  for (int y = 0; y < rows.height() && !is_too_large; ++y) writer->write_row(rows.row(y));
  if (!is_too_large) writer->finish();
  return is_too_large ? std::string() : std::move(file);
}

std::size_t writing_bytes(PictureFormat format, int width) {
  if (format == PictureFormat::png) return round_to_pages(png_workspace_bytes(width)) + kPngHeapBytes;
  return round_to_pages(jpeg_workspace_bytes(width)) + sizeof(JpegWriter) + kJpegHeapBytes;
}

}  // namespace thimble::media
