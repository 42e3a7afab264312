#include "ffmpeg/frame_layout.h"

extern "C" {
#include <libavutil/hwcontext.h>
}

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace thimble::ffmpeg {
namespace {

// FFmpeg 4 gives grey frames a palette, which says only that they are grey.
#ifdef AV_PIX_FMT_FLAG_PSEUDOPAL
constexpr std::uint64_t kIdlePaletteFlag = AV_PIX_FMT_FLAG_PSEUDOPAL;
#else
constexpr std::uint64_t kIdlePaletteFlag = 0;
#endif

int colour_channels(const AVPixFmtDescriptor& format) { return format.nb_components < 3 ? 1 : 3; }

void point_at_samples(video::Frame& frame, const AVFrame& buffers) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(layout_of(buffers));
  for (int c = 0; c < colour_channels(format); ++c) {
    const AVComponentDescriptor& where = format.comp[c];
    frame.channels[c] = {buffers.data[where.plane] + where.offset, buffers.linesize[where.plane], where.step};
  }
  frame.is_on_gpu = buffers.format == AV_PIX_FMT_CUDA;
}

struct HeldFrame final : video::Frame {
  const Frame* on_host() const noexcept override {
    if (!is_on_gpu) return this;
    if (fetched_buffers) return &fetched;
    Owned<AVFrame> copy(av_frame_alloc());
    if (!copy || av_hwframe_transfer_data(copy.get(), buffers.get(), 0) < 0) return nullptr;
    fetched = static_cast<const Frame&>(*this);
    point_at_samples(fetched, *copy);
    fetched_buffers = std::move(copy);
    return &fetched;
  }

  std::shared_ptr<void> receipt;
  Owned<AVFrame> buffers;
  std::uint16_t neutral_chroma = 0;  // Every chroma sample of a grey frame.
  mutable Owned<AVFrame> fetched_buffers;
  mutable Frame fetched;
};

// Untagged video is taken for BT.601 whatever its size, as FFmpeg and OpenCV take it.
video::Colours colours_of(const AVFrame& frame, const AVPixFmtDescriptor& format) {
  if ((format.flags & AV_PIX_FMT_FLAG_RGB) != 0) return video::Colours::rgb;
  switch (frame.colorspace) {
    case AVCOL_SPC_BT709:
      return video::Colours::bt709;
    case AVCOL_SPC_BT2020_NCL:
    case AVCOL_SPC_BT2020_CL:
      return video::Colours::bt2020;
    case AVCOL_SPC_SMPTE240M:
      return video::Colours::smpte240;
    case AVCOL_SPC_FCC:
      return video::Colours::fcc;
    default:
      return video::Colours::bt601;
  }
}

bool is_full_range(const AVFrame& frame, const AVPixFmtDescriptor& format) {
  if (frame.color_range != AVCOL_RANGE_UNSPECIFIED) return frame.color_range == AVCOL_RANGE_JPEG;
  return colour_channels(format) == 1 || std::string_view(format.name).starts_with("yuvj");
}

// The container's word counts before the codec's, as in players. No format has pixels beyond the limit, so such a tag
// is damage.
double pixel_aspect_of(const AVFrame& frame, const AVStream& stream) {
  constexpr double kMostAspect = 8;
  for (const AVRational tag : {stream.sample_aspect_ratio, frame.sample_aspect_ratio}) {
    if (tag.num > 0 && tag.den > 0 && av_q2d(tag) <= kMostAspect && av_q2d(tag) >= 1 / kMostAspect) return av_q2d(tag);
  }
  return 1;
}

bool is_hdr(const AVFrame& frame, const AVStream& stream) {
  const AVColorTransferCharacteristic curve =
      frame.color_trc != AVCOL_TRC_UNSPECIFIED ? frame.color_trc : stream.codecpar->color_trc;
  return curve == AVCOL_TRC_SMPTE2084 || curve == AVCOL_TRC_ARIB_STD_B67;
}

const std::uint8_t* display_matrix(const AVFrame& frame, const AVStream& stream) {
  if (const AVFrameSideData* own = av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX)) return own->data;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
  const AVPacketSideData* shared = av_packet_side_data_get(
      stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  return shared != nullptr ? shared->data : nullptr;
#else
  return av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
}

media::Orientation exif_orientation(long tag) {
  return {.reverses_columns = tag == 2 || tag == 3 || tag == 7 || tag == 8,
          .reverses_rows = tag == 3 || tag == 4 || tag == 6 || tag == 7,
          .transposes = tag >= 5 && tag <= 8};
}

media::Orientation orientation_of(const AVFrame& frame, const AVStream& stream) {
  const std::uint8_t* bytes = display_matrix(frame, stream);
  if (bytes == nullptr) {
    const AVDictionaryEntry* tag = av_dict_get(frame.metadata, "Orientation", nullptr, 0);
    return exif_orientation(tag != nullptr ? std::strtol(tag->value, nullptr, 10) : 1);
  }
  // The stored (x, y) is shown at (a x + c y, b x + d y). Other angles go to the nearest quarter turn.
  std::int32_t matrix[5];
  std::memcpy(matrix, bytes, sizeof matrix);
  const std::int64_t a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
  if (std::abs(a) >= std::abs(b)) return {.reverses_columns = a < 0, .reverses_rows = d < 0};
  return {.reverses_columns = b < 0, .reverses_rows = c < 0, .transposes = true};
}

}  // namespace

bool is_readable(int pixel_format) {
  constexpr std::uint64_t kPlainFlags =
      AV_PIX_FMT_FLAG_PLANAR | AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_ALPHA | kIdlePaletteFlag;
  const AVPixFmtDescriptor* format = av_pix_fmt_desc_get(static_cast<AVPixelFormat>(pixel_format));
  if (format == nullptr || (format->flags & ~kPlainFlags) != 0) return false;
  const AVComponentDescriptor& first = format->comp[0];
  if (first.depth < 8 || first.depth > 16) return false;
  return std::all_of(format->comp, format->comp + colour_channels(*format), [&](const AVComponentDescriptor& each) {
    return each.depth == first.depth && each.shift == first.shift;
  });
}

AVPixelFormat layout_of(const AVFrame& frame) {
  if (frame.hw_frames_ctx == nullptr) return static_cast<AVPixelFormat>(frame.format);
  return reinterpret_cast<const AVHWFramesContext*>(frame.hw_frames_ctx->data)->sw_format;
}

video::FramePtr describe(Owned<AVFrame> frame, const AVStream& stream, std::shared_ptr<void> receipt) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(layout_of(*frame));
  auto held = std::make_unique<HeldFrame>();
  held->stored_size = {frame->width, frame->height};
  held->stored_pixel_aspect = pixel_aspect_of(*frame, stream);
  held->orientation = orientation_of(*frame, stream);
  held->chroma_shift_x = format.log2_chroma_w;
  held->chroma_shift_y = format.log2_chroma_h;
  held->bits = format.comp[0].depth;
  held->low_bits = format.comp[0].shift;
  held->colours = colours_of(*frame, format);
  held->is_full_range = is_full_range(*frame, format);
  held->is_hdr = is_hdr(*frame, stream);
  held->neutral_chroma = static_cast<std::uint16_t>(1 << (held->bits + held->low_bits - 1));
  held->channels.fill({reinterpret_cast<const std::uint8_t*>(&held->neutral_chroma), 0, 0});
  point_at_samples(*held, *frame);
  held->receipt = std::move(receipt);
  held->buffers = std::move(frame);
  return held;
}

}  // namespace thimble::ffmpeg
