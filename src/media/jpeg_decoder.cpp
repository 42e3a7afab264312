#include "media/jpeg_decoder.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "media/jpeg_memory.h"

#include <jerror.h>

namespace thimble::media {
namespace {

// Encoders write about ten. Each scan passes over the whole picture, so a small file with thousands takes minutes.
constexpr int kMaxScans = 500;

// Inks are stored inverted, as Adobe's programs began to. The rounding is OpenCV's.
void convert_cmyk_in_place(std::uint8_t* row, std::size_t pixels) {
  for (std::size_t x = 0; x < pixels; ++x) {
    const int white = row[4 * x + 3];
    for (std::size_t c = 0; c < 3; ++c) {
      row[3 * x + c] = static_cast<std::uint8_t>(white - ((255 - row[4 * x + c]) * white >> 8));
    }
  }
}

class JpegDecoder final : public RowSource, private JpegClient {
 public:
  explicit JpegDecoder(const ByteSource& bytes);
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  PictureHeader read_header();
  void start();

  int width() const override { return static_cast<int>(jpeg_.image_width); }
  int height() const override { return static_cast<int>(jpeg_.image_height); }
  const std::uint8_t* row(int y) override;

 private:
  enum class Stage { header, scans, rows };

  template <class State>
  static JpegDecoder& of(State* codec) {
    return static_cast<JpegDecoder&>(*static_cast<JpegClient*>(codec->client_data));
  }

  std::span<const jpeg_component_info> components() const {
    return {jpeg_.comp_info, static_cast<std::size_t>(jpeg_.num_components)};
  }
  std::uint64_t position() const { return next_offset_ - source_.bytes_in_buffer; }
  std::size_t workspace_bytes() const;
  bool has_every_scan() const;

  void fill_buffer();
  void skip(std::uint64_t bytes);
  void read_app1();
  void warn();
  [[noreturn]] void report_error();
  [[noreturn]] void report_truncation();

  const ByteSource& bytes_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_source_mgr source_{};
  jpeg_progress_mgr progress_{};
  Stage stage_ = Stage::header;
  bool is_multi_scan_ = false;
  bool has_run_out_ = false;
  std::optional<Orientation> orientation_;
  std::uint64_t next_offset_ = 0;
  std::uint8_t* row_ = nullptr;
  std::uint8_t buffer_[16 * 1024];
};

JpegDecoder::JpegDecoder(const ByteSource& bytes) : bytes_(bytes) {
  jpeg_.client_data = static_cast<JpegClient*>(this);
  jpeg_.err = jpeg_std_error(&errors_);
  errors_.error_exit = [](j_common_ptr codec) { of(codec).report_error(); };
  errors_.emit_message = [](j_common_ptr codec, int level) {
    if (level < 0) of(codec).warn();
  };
  source_.init_source = source_.term_source = [](j_decompress_ptr) {};
  source_.resync_to_restart = jpeg_resync_to_restart;
  source_.fill_input_buffer = [](j_decompress_ptr codec) -> boolean {
    of(codec).fill_buffer();
    return TRUE;
  };
  source_.skip_input_data = [](j_decompress_ptr codec, long count) { of(codec).skip(std::max(count, 0L)); };
  progress_.progress_monitor = [](j_common_ptr codec) {
    JpegDecoder& self = of(codec);
    if (self.jpeg_.input_scan_number > kMaxScans) self.guard.abandon("the JPEG has more than {} scans", kMaxScans);
  };
}

PictureHeader JpegDecoder::read_header() {
  guard.run([&] {
    jpeg_create_decompress(&jpeg_);
    jpeg_.src = &source_;
    jpeg_.progress = &progress_;
    jpeg_set_marker_processor(&jpeg_, JPEG_APP0 + 1, [](j_decompress_ptr codec) -> boolean {
      of(codec).read_app1();
      return TRUE;
    });
    jpeg_read_header(&jpeg_, TRUE);
    is_multi_scan_ = jpeg_has_multiple_scans(&jpeg_) != 0;
  });
  if (jpeg_.data_precision != 8) fail("the JPEG has {}-bit samples; only 8 bits are supported", jpeg_.data_precision);
  if (jpeg_.jpeg_color_space == JCS_UNKNOWN) fail("a JPEG with {} channels is not supported", jpeg_.num_components);
  return {.codec = Codec::jpeg,
          .stored_size = {width(), height()},
          .orientation = orientation_.value_or(Orientation{}),
          .is_multi_scan = is_multi_scan_,
          .decoder_bytes = round_to_pages(workspace_bytes()) + sizeof(JpegDecoder) + kJpegHeapBytes};
}

std::size_t JpegDecoder::workspace_bytes() const {
  const std::size_t full_row = jpeg_row_bytes(jpeg_.image_width + MAX_SAMP_FACTOR);
  std::size_t bytes = kJpegTableBytes + 4 * full_row;
  for (const jpeg_component_info& component : components()) {
    // A row of blocks, with context above and below for smooth upsampling.
    bytes += jpeg_row_bytes(component.width_in_blocks * DCTSIZE) * component.v_samp_factor * (DCTSIZE + 2);
    if (component.h_samp_factor != jpeg_.max_h_samp_factor || component.v_samp_factor != jpeg_.max_v_samp_factor) {
      bytes += full_row * jpeg_.max_v_samp_factor;
    }
    if (is_multi_scan_) {
      const auto columns = round_up<std::size_t>(component.width_in_blocks, component.h_samp_factor);
      const auto rows = round_up<std::size_t>(component.height_in_blocks, component.v_samp_factor);
      bytes = checked_add(bytes, checked_multiply(rows, columns * sizeof(JBLOCK) + sizeof(JBLOCKROW)));
    }
  }
  return bytes;
}

void JpegDecoder::start() {
  workspace = Workspace(workspace_bytes());
  use_workspace(*jpeg_.mem);
  jpeg_.out_color_space = jpeg_.num_components == 4 ? JCS_CMYK : JCS_RGB;
  row_ = static_cast<std::uint8_t*>(workspace.allocate(4 * jpeg_row_bytes(jpeg_.image_width)));
  stage_ = Stage::scans;
  guard.run([&] {
    jpeg_start_decompress(&jpeg_);
    if (has_run_out_ && is_multi_scan_ && !has_every_scan()) report_truncation();
  });
  stage_ = Stage::rows;
}

// A file cut between two scans decodes without complaint, to a blurred or colourless picture.
bool JpegDecoder::has_every_scan() const {
  for (const jpeg_component_info& component : components()) {
    if (component.quant_table == nullptr) return false;
    if (jpeg_.coef_bits == nullptr) continue;
    const auto& missing_bits = jpeg_.coef_bits[component.component_index];
    if (std::ranges::any_of(missing_bits, [](int bits) { return bits != 0; })) return false;
  }
  return true;
}

const std::uint8_t* JpegDecoder::row(int y) {
  THIMBLE_CHECK(y < height() && y + 1 >= static_cast<int>(jpeg_.output_scanline));
  if (y < static_cast<int>(jpeg_.output_scanline)) return row_;
  guard.run([&] {
    while (static_cast<int>(jpeg_.output_scanline) <= y) jpeg_read_scanlines(&jpeg_, &row_, 1);
  });
  if (jpeg_.out_color_space == JCS_CMYK) convert_cmyk_in_place(row_, jpeg_.image_width);
  return row_;
}

void JpegDecoder::fill_buffer() {
  std::size_t count = 0;
  guard.call_out([&] { count = bytes_.read_some(next_offset_, buffer_); });
  next_offset_ += count;
  if (count == 0) {
    // Some cameras leave out the end marker, so supply one. libjpeg warns if it then lacks data, except in
    // arithmetic coding.
    if (stage_ == Stage::header || has_run_out_ || jpeg_.arith_code != 0) report_truncation();
    has_run_out_ = true;
    buffer_[count++] = 0xFF;
    buffer_[count++] = JPEG_EOI;
  }
  source_.next_input_byte = buffer_;
  source_.bytes_in_buffer = count;
}

void JpegDecoder::skip(std::uint64_t bytes) {
  const std::size_t buffered = std::min<std::uint64_t>(bytes, source_.bytes_in_buffer);
  source_.next_input_byte += buffered;
  source_.bytes_in_buffer -= buffered;
  next_offset_ += bytes - buffered;
}

void JpegDecoder::read_app1() {
  constexpr std::uint8_t kExifName[] = {'E', 'x', 'i', 'f', 0};
  std::uint8_t start[8] = {};  // The segment's length, the name, and a byte of padding.
  std::uint32_t length = 0;
  guard.call_out([&] {
    bytes_.read_some(position(), start);
    length = load_number({start, 2});
    if (!orientation_ && length > sizeof start && std::memcmp(start + 2, kExifName, sizeof kExifName) == 0) {
      orientation_ = read_exif_orientation(bytes_, position() + sizeof start, length - sizeof start);
    }
  });
  skip(std::max(length, 2U));
}

// Other warnings, such as stray bytes between segments, are common in files whose pixels are whole.
void JpegDecoder::warn() {
  switch (errors_.msg_code) {
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC:
    case JWRN_BOGUS_PROGRESSION:
#ifdef D_ARITH_CODING_SUPPORTED
    case JWRN_ARITH_BAD_CODE:
#endif
      report_error();
    default:
      break;
  }
}

void JpegDecoder::report_error() {
  if (has_run_out_) report_truncation();
  char text[JMSG_LENGTH_MAX];
  errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), text);
  const char* cause = text;
  if (stage_ == Stage::rows) {
    guard.abandon("the JPEG is damaged in row {} of {} ({})", jpeg_.output_scanline, height(), cause);
  }
  guard.abandon("the JPEG is damaged or unsupported ({})", cause);
}

void JpegDecoder::report_truncation() {
  const std::uint64_t end = bytes_.size();
  if (stage_ == Stage::header) guard.abandon("JPEG data ends at byte {}, in the header", end);
  if (stage_ == Stage::scans) guard.abandon("JPEG data ends at byte {}, in scan {}", end, jpeg_.input_scan_number);
  guard.abandon("JPEG data ends at byte {}, in row {} of {}", end, jpeg_.output_scanline, height());
}

}  // namespace

PictureHeader read_jpeg_header(const ByteSource& bytes) { return std::make_unique<JpegDecoder>(bytes)->read_header(); }

std::unique_ptr<RowSource> decode_jpeg(const ByteSource& bytes, const PictureHeader& header) {
  auto decoder = std::make_unique<JpegDecoder>(bytes);
  require_unchanged(header, decoder->read_header());
  decoder->start();
  return decoder;
}

}  // namespace thimble::media
