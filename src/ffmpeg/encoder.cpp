// RGB rows to an MP4 file: H.264 where FFmpeg has x264, and otherwise MPEG-4 part 2, which it always has.
#include "ffmpeg/encoder.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "ffmpeg/account.h"
#include "ffmpeg/forecast.h"
#include "ffmpeg/hooks.h"

namespace thimble::ffmpeg {
namespace {

constexpr int kTicksPerSecond = 60'000;  // MPEG-4 allows up to 65,535.
constexpr int kFramesPerKeyFrame = 50;
constexpr int kMpeg4Quantiser = 3;  // From 1, the finest, to 31.
// The muxer gathers a fragment in memory, so a busy scene gets more of them than one for each key frame.
constexpr const char* kFragmentBytes = "262144";
// Only a hint for the codec, and the length of a sole frame: each frame keeps its own time.
constexpr int kNominalFramesPerSecond = 25;

// The factors here and in fill() are BT.601's in limited range, times 2^16: for red in luma, 0.299 * 219 / 255.
std::uint8_t luma_of(const std::uint8_t* rgb) {
  return static_cast<std::uint8_t>(16 + ((16829 * rgb[0] + 33039 * rgb[1] + 6416 * rgb[2] + (1 << 15)) >> 16));
}

// `weighted` is the factors times the sums of a square of four pixels, so it has two more bits to shed.
std::uint8_t chroma_of(int weighted) { return static_cast<std::uint8_t>(128 + ((weighted + (1 << 17)) >> 18)); }

// The frame's sides are even. An odd picture's last row or column is repeated.
void fill(AVFrame& frame, RowSource& rows) {
  const int last_x = rows.width() - 1;
  std::vector<std::array<int, 3>> sums(frame.width / 2);
  const std::uint8_t* row = nullptr;
  for (int y = 0; y < frame.height; ++y) {
    if (y < rows.height()) row = rows.row(y);
    std::uint8_t* luma = frame.data[0] + y * frame.linesize[0];
    for (int x = 0; x < frame.width; ++x) {
      const std::uint8_t* rgb = row + 3 * std::min(x, last_x);
      luma[x] = luma_of(rgb);
      for (int c = 0; c < 3; ++c) sums[x / 2][c] += rgb[c];
    }
    if (y % 2 == 0) continue;
    std::uint8_t* u = frame.data[1] + y / 2 * frame.linesize[1];
    std::uint8_t* v = frame.data[2] + y / 2 * frame.linesize[2];
    for (std::array<int, 3>& sum : sums) {
      *u++ = chroma_of(-9714 * sum[0] - 19070 * sum[1] + 28784 * sum[2]);
      *v++ = chroma_of(28784 * sum[0] - 24103 * sum[1] - 4681 * sum[2]);
      sum = {};
    }
  }
}

class Mp4Encoder final : public video::Encoder {
 public:
  explicit Mp4Encoder(const video::EncoderSettings& settings)
      : settings_(settings),
        working_path_(settings.is_live ? settings.path : settings.path + ".part"),
        writing_("write " + settings.path),
        account_(Account::open(settings.allowance)),
        frame_(allocated(av_frame_alloc())),
        packet_(allocated(av_packet_alloc())) {}

  ~Mp4Encoder() override {
    if (file_ && !settings_.is_live) unlink(working_path_.c_str());
  }

  video::Outcome add(RowSource& rows, double seconds) noexcept override {
    return counted([&] {
      if (!is_begun_) begin({round_up(rows.width(), 2), round_up(rows.height(), 2)}, seconds);
      check(av_frame_make_writable(frame_.get()), "allocate a frame");
      fill(*frame_, rows);
      const std::int64_t tick =
          std::max<std::int64_t>(std::llround((seconds - first_seconds_) * kTicksPerSecond), frame_->pts + 1);
      if (frame_->pts >= 0) step_ticks_ = tick - frame_->pts;
      frame_->pts = tick;
      encode(frame_.get());
    });
  }

  video::Outcome finish() noexcept override {
    return counted([&] {
      if (!is_begun_) return;
      encode(nullptr);
      check(av_write_trailer(output_.get()), writing_);
      if (std::rename(working_path_.c_str(), settings_.path.c_str()) != 0) fail_with_errno("write", settings_.path);
      file_.reset();
    });
  }

 private:
  video::Outcome counted(FunctionRef<void()> work) {
    const Account::InUse charged(*account_);
    video::Outcome outcome = guarded(work);
    if (account_->refused_bytes() == 0) return outcome;
    return guarded([&] { refuse(account_->allowance().held_bytes() + account_->refused_bytes(), false); });
  }

  [[noreturn]] void refuse(std::size_t bytes, bool is_known) const {
    throw video::Outcome{video::Status::over_budget,
                         format("encoding {} x {} takes {}{}", size_.width, size_.height, is_known ? "" : "at least ",
                                format_byte_size(bytes)),
                         {.size = size_, .encoding_bytes = bytes, .is_known = is_known}};
  }

  void begin(vision::Size size, double seconds) {
    size_ = size;
    if (const std::size_t bytes = encoding_bytes(size); !account_->allowance().reserve(bytes)) refuse(bytes, true);
    open_codec(size);
    open_file();
    frame_->format = codec_->pix_fmt;
    frame_->width = size.width;
    frame_->height = size.height;
    frame_->quality = codec_->global_quality;
    frame_->pts = -1;
    check(av_frame_get_buffer(frame_.get(), 0), "allocate a frame");
    first_seconds_ = seconds;
    is_begun_ = true;
  }

  void open_codec(vision::Size size) {
    const AVCodec* x264 = avcodec_find_encoder_by_name("libx264");
    const AVCodec* codec = x264 != nullptr ? x264 : avcodec_find_encoder(AV_CODEC_ID_MPEG4);
    if (codec == nullptr) fail_unsupported("the installed FFmpeg has no encoder for H.264 or MPEG-4");
    codec_.reset(allocated(avcodec_alloc_context3(codec)));
    codec_->width = size.width;
    codec_->height = size.height;
    // MPEG-4 has a byte for each term, and H.264 two.
    codec_->sample_aspect_ratio = av_d2q(settings_.pixel_aspect, x264 != nullptr ? UINT16_MAX : UINT8_MAX);
    codec_->pix_fmt = AV_PIX_FMT_YUV420P;
    codec_->colorspace = AVCOL_SPC_SMPTE170M;
    codec_->color_range = AVCOL_RANGE_MPEG;
    codec_->time_base = {1, kTicksPerSecond};
    codec_->framerate = {kNominalFramesPerSecond, 1};
    codec_->gop_size = kFramesPerKeyFrame;
    codec_->thread_count = 1;
    codec_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    Options options;
    if (x264 != nullptr) {
      // With these x264 neither looks ahead nor reorders, so it holds no queue of frames.
      options.set("preset", "superfast");
      options.set("tune", "zerolatency");
    } else {
      codec_->flags |= AV_CODEC_FLAG_QSCALE;
      codec_->global_quality = kMpeg4Quantiser * FF_QP2LAMBDA;
    }
    check(avcodec_open2(codec_.get(), codec, options.get()), "open the encoder");
  }

  void open_file() {
    AVFormatContext* output = nullptr;
    check(avformat_alloc_output_context2(&output, nullptr, "mp4", nullptr), writing_);
    output_.reset(output);
    AVStream* stream = allocated(avformat_new_stream(output, nullptr));
    stream->time_base = codec_->time_base;
    stream->sample_aspect_ratio = codec_->sample_aspect_ratio;
    check(avcodec_parameters_from_context(stream->codecpar, codec_.get()), writing_);
    check(avio_open(&output->pb, ("file:" + working_path_).c_str(), AVIO_FLAG_WRITE), writing_);
    file_.reset(output->pb);
    Options options;
    // An index of the whole file would grow with every frame, and a camera's recording can be cut off at any time. Each
    // fragment has its own index, and the file plays without a trailer.
    options.set("movflags", "frag_keyframe+empty_moov+default_base_moof+skip_trailer");
    options.set("frag_size", kFragmentBytes);
    check(avformat_write_header(output, options.get()), writing_);
  }

  void encode(const AVFrame* frame) {
    check(avcodec_send_frame(codec_.get(), frame), "encode a frame");
    while (true) {
      const int code = avcodec_receive_packet(codec_.get(), packet_.get());
      if (code == AVERROR(EAGAIN) || code == AVERROR_EOF) return;
      check(code, "encode a frame");
      packet_->duration = step_ticks_;
      av_packet_rescale_ts(packet_.get(), codec_->time_base, output_->streams[0]->time_base);
      check(av_write_frame(output_.get(), packet_.get()), writing_);
    }
  }

  const video::EncoderSettings settings_;
  const std::string working_path_;
  const std::string writing_;
  const Account::Owner account_;
  const Owned<AVFrame> frame_;
  const Owned<AVPacket> packet_;
  Owned<AVCodecContext> codec_;
  Owned<AVIOContext> file_;
  std::unique_ptr<AVFormatContext, decltype(&avformat_free_context)> output_{nullptr, avformat_free_context};
  vision::Size size_;
  bool is_begun_ = false;
  double first_seconds_ = 0;
  std::int64_t step_ticks_ = kTicksPerSecond / kNominalFramesPerSecond;
};

}  // namespace

video::Encoder* new_encoder(const video::EncoderSettings& settings) noexcept {
  silence_log();
  video::Encoder* encoder = nullptr;
  guarded([&] {
    hook_allocations();
    encoder = std::make_unique<Mp4Encoder>(settings).release();
  });
  return encoder;
}

}  // namespace thimble::ffmpeg
