#include "ffmpeg/forecast.h"

extern "C" {
#include <libavutil/imgutils.h>
}

#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "ffmpeg/frame_layout.h"
#include "ffmpeg/hevc_header.h"

namespace thimble::ffmpeg {
namespace {

struct Appetite {
  AVCodecID codec;
  int references;  // These two are as in Shape, unless the headers say.
  double beside_frames;
  double tables;         // Bytes for each pixel, once.
  double scratch;        // Bytes for each sample, once.
  double packet_copies;  // Besides the packet itself.
  std::size_t state_bytes;
  AVPixelFormat only_for = AV_PIX_FMT_NONE;
};

// Counted on FFmpeg 5.1, and held to that by scripts/checks/video-sweep.
constexpr Appetite kAppetites[] = {
    {AV_CODEC_ID_H264, 0, 0.57, 0.45, 0, 1.1, 1700 * kKiB},
    {AV_CODEC_ID_HEVC, 8, 1.3, 0.5, 0, 1.1, 1300 * kKiB},
    {AV_CODEC_ID_VP8, 3, 0.05, 0.3, 0, 0, 256 * kKiB},
    {AV_CODEC_ID_VP9, 8, 0.22, 0.3, 0, 0, 512 * kKiB},
    {AV_CODEC_ID_AV1, 8, 0.2, 0.6, 0, 1, 1536 * kKiB},
    {AV_CODEC_ID_MJPEG, 0, 0, 0, 0, 1.1, 256 * kKiB},
    {AV_CODEC_ID_RAWVIDEO, 0, 0, 0, 0, 0, 64 * kKiB},
    {AV_CODEC_ID_BMP, 0, 0, 0, 0, 0, 64 * kKiB},
    {AV_CODEC_ID_TIFF, 0, 0, 0, 1, 0, 256 * kKiB},
    {AV_CODEC_ID_WEBP, 0, 0, 4.8, 0, 0, 512 * kKiB, AV_PIX_FMT_YUVA420P},
    {AV_CODEC_ID_WEBP, 0, 0, 0.6, 0, 0, 512 * kKiB},
    {AV_CODEC_ID_JPEG2000, 0, 0, 0, 6.5, 1, 1024 * kKiB},
    {AV_CODEC_ID_GIF, 0, 0, 4, 0, 0, 256 * kKiB},
    {AV_CODEC_ID_PNG, 1, 0, 0, 0, 0, 256 * kKiB},
    {AV_CODEC_ID_FFV1, 1, 0, 0.2, 0, 0, 10 * kMiB},
};
// Of the other codecs, some have no frames but whole ones. The rest are like MPEG-2, with a frame before and one after.
constexpr Appetite kOtherWithoutReferences{AV_CODEC_ID_NONE, 0, 0, 0.2, 0.5, 1.1, 1280 * kKiB};
constexpr Appetite kOther{AV_CODEC_ID_NONE, 2, 0.3, 1, 0.5, 1.1, 1024 * kKiB};

// What the decoders that can be named take beyond those.
struct Surplus {
  std::string_view decoder;
  double pixel_bytes;
  std::size_t state_bytes;
};
constexpr Surplus kSurpluses[] = {{"libaom-av1", 30, 3 * kMiB}, {"libvpx", 4, 256 * kKiB}};

// For a stream whose first packet is too large to be looked into, and whose container does not say.
constexpr AVPixelFormat kAssumedFormat = AV_PIX_FMT_YUV444P16;
// Decoders round a frame's sides up to whole blocks, and add a row or two.
constexpr int kBlockColumns = 64;
constexpr int kBlockRows = 32;
// A parser's buffer grows by a sixteenth more than it needs.
constexpr double kParserCopies = 1.1;
// A key frame of a busy scene, at the highest rate that cameras offer.
constexpr double kKeyFrameBytesPerPixel = 0.2;
// Packets that have not been seen may be so much larger than any that has.
constexpr double kUnseenPacketRatio = 1.5;
// x264 takes 22 bytes for each pixel of its padded frames. The rest is for the packets of a busy scene.
constexpr std::size_t kEncoderBytesPerPixel = 24;
constexpr std::size_t kEncoderStateBytes = 4 * kMiB;
// Without it the encoder is MPEG-4's, which takes 9.
constexpr std::size_t kMpeg4BytesPerPixel = 13;
constexpr std::size_t kMpeg4StateBytes = 2 * kMiB;
// For what the table misses.
constexpr double kMarginRatio = 1.02;

const Appetite& appetite_of(AVCodecID codec, int pixel_format) {
  const auto* const found = std::ranges::find_if(kAppetites, [&](const Appetite& each) {
    return each.codec == codec && (each.only_for == AV_PIX_FMT_NONE || each.only_for == pixel_format);
  });
  if (found != std::end(kAppetites)) return *found;
  const AVCodecDescriptor* kind = avcodec_descriptor_get(codec);
  return kind != nullptr && (kind->props & AV_CODEC_PROP_INTRA_ONLY) != 0 ? kOtherWithoutReferences : kOther;
}

double frame_bytes(const Shape& shape) {
  const auto format = shape.pixel_format == AV_PIX_FMT_NONE ? kAssumedFormat : AVPixelFormat(shape.pixel_format);
  // In two steps, because FFmpeg reckons only with frames of up to 2 GiB.
  const int block_bytes = av_image_get_buffer_size(format, kBlockColumns, kBlockRows, 1);
  const int palette_bytes = av_image_get_buffer_size(format, kBlockColumns, 2 * kBlockRows, 1) - 2 * block_bytes;
  const double blocks = divide_up(shape.size.width, kBlockColumns) * (divide_up(shape.size.height, kBlockRows) + 0.25);
  return blocks * std::max(block_bytes + palette_bytes, 0) + 32 * kKiB;
}

}  // namespace

Shape shape_of(const AVCodecContext& codec, const std::optional<Shape>& last) {
  if (codec.codec_id == AV_CODEC_ID_HEVC && last && last->size == vision::Size{codec.width, codec.height}) return *last;
  const bool is_on_device = codec.hwaccel != nullptr || codec.hw_frames_ctx != nullptr;
  const Appetite& appetite = appetite_of(codec.codec_id, codec.pix_fmt);
  Shape shape{.codec = codec.codec_id,
              .size = {codec.width, codec.height},
              .pixel_format = is_on_device ? codec.sw_pix_fmt : codec.pix_fmt,
              .beside_frames = appetite.beside_frames,
              .references = appetite.references,
              .is_lent = asks_for_buffers(codec) && !is_on_device && is_readable(codec.pix_fmt)};
  if (const auto* surplus = std::ranges::find(kSurpluses, codec.codec->name, &Surplus::decoder);
      surplus != std::end(kSurpluses))
    shape.surplus_bytes =
        surplus->state_bytes + static_cast<std::size_t>(surplus->pixel_bytes * codec.width * codec.height);
  // With two references there may be B-frames, and then one more frame can be waiting for its turn to be shown.
  if (shape.codec == AV_CODEC_ID_H264)
    shape.references = std::max(codec.refs + (codec.refs > 1 ? 1 : 0), codec.has_b_frames + 1);
  return shape;
}

std::optional<Shape> announced_shape(const AVCodecContext& codec, const AVPacket& packet, bool is_first) {
  if (codec.codec_id != AV_CODEC_ID_HEVC) return std::nullopt;
  const std::span<const std::uint8_t> configuration(codec.extradata, static_cast<std::size_t>(codec.extradata_size));
  auto layout = hevc_layout_in_packet({packet.data, static_cast<std::size_t>(packet.size)}, configuration);
  if (!layout && is_first) layout = hevc_layout_in_configuration(configuration);
  if (!layout) return std::nullopt;
  constexpr AVPixelFormat kFormats[2][4] = {
      {AV_PIX_FMT_GRAY8, AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV422P, AV_PIX_FMT_YUV444P},
      {AV_PIX_FMT_GRAY16, AV_PIX_FMT_YUV420P16, AV_PIX_FMT_YUV422P16, AV_PIX_FMT_YUV444P16}};
  // FFmpeg keeps 12 bytes of motion for each quarter of the least block, and some 600 bytes for each tree block. It
  // holds one frame more than the stream asks for.
  return Shape{.codec = codec.codec_id,
               .size = layout->size,
               .pixel_format = kFormats[layout->is_deep ? 1 : 0][layout->chroma_format],
               .beside_frames = 4 * 12.0 / (layout->least_block_side * layout->least_block_side) +
                                600.0 / (layout->tree_block_side * layout->tree_block_side),
               .references = layout->buffered_frames,
               .is_lent = asks_for_buffers(codec) && codec.hw_device_ctx == nullptr};
}

std::size_t starting_bytes(const AVCodecParameters& stream) {
  // Enough for VP9. More would keep a survey with little room from the headers of other codecs.
  constexpr double kMostBytesPerPixel = 0.3;
  const Appetite& appetite = appetite_of(stream.codec_id, stream.format);
  const double tables = std::min(appetite.tables, kMostBytesPerPixel) * stream.width * stream.height;
  return std::min(appetite.state_bytes, kMiB) + static_cast<std::size_t>(std::clamp<double>(tables, 0, 4 * kMiB));
}

video::Need forecast(const Shape& shape, const Reading& reading, int kept_frames) {
  const Appetite& appetite = appetite_of(shape.codec, shape.pixel_format);
  const video::Extent& extent = reading.extent;
  const double pixels = static_cast<double>(shape.size.width) * shape.size.height;
  const double frame = frame_bytes(shape);
  const AVPixFmtDescriptor* const layout = av_pix_fmt_desc_get(static_cast<AVPixelFormat>(shape.pixel_format));
  const double samples = layout == nullptr || layout->comp[0].depth > 8 ? frame / 2 : frame;
  // Pixels that cannot be read as they are get a copy of 3 bytes each, and it is that which the caller keeps.
  const double copy = is_readable(shape.pixel_format) ? 0 : frame_bytes({shape.codec, shape.size, AV_PIX_FMT_RGB24});
  // A short clip cannot fill all references. Some frames are never shown, and share a packet with one that is.
  const std::int64_t references =
      std::min<std::int64_t>(shape.references, extent.is_whole ? extent.packets - 1 + extent.packets / 4 : INT32_MAX);
  // Raw samples stay in their packet.
  const double frames = shape.codec == AV_CODEC_ID_RAWVIDEO && copy == 0 ? 0 : static_cast<double>(references + 1);
  const double kept = copy > 0 ? copy : frame;
  const double held = static_cast<double>(reading.held_bytes + appetite.state_bytes + shape.surplus_bytes) +
                      appetite.tables * pixels + frames * (frame + shape.beside_frames * pixels) +
                      appetite.scratch * samples + copy + kept_frames * kept;

  const double copies = 1 + appetite.packet_copies + (reading.has_parser ? kParserCopies : 0);
  const auto seen = static_cast<double>(extent.largest_packet_bytes);
  const bool has_seen_all = extent.is_whole || shape.codec == AV_CODEC_ID_RAWVIDEO;
  const double unseen = has_seen_all ? seen : std::max(seen * kUnseenPacketRatio, pixels * kKeyFrameBytesPerPixel);
  return {.size = shape.size,
          .least_bytes = static_cast<std::size_t>(held + copies * seen),
          .ample_bytes = static_cast<std::size_t>(held * kMarginRatio + copies * unseen),
          .frame_bytes = static_cast<std::size_t>(kept),
          .encoding_bytes = reading.is_still ? 0 : encoding_bytes(shape.size),
          .extent = extent};
}

std::size_t encoding_bytes(vision::Size size) {
  const std::size_t pixels = static_cast<std::size_t>(round_up(size.width, 16) + 64) * (round_up(size.height, 16) + 64);
  if (avcodec_find_encoder_by_name("libx264") == nullptr) return kMpeg4StateBytes + kMpeg4BytesPerPixel * pixels;
  return kEncoderStateBytes + kEncoderBytesPerPixel * pixels;
}

}  // namespace thimble::ffmpeg
