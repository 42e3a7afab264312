#include "ffmpeg/codec.h"

extern "C" {
#include <libavutil/hwcontext.h>
}

#include <tuple>

#include "base/error.h"
#include "media/picture.h"

namespace thimble::ffmpeg {
namespace {

bool is_wanted(std::string_view device, std::string_view hardware) {
  return device == hardware || (hardware == "auto" && (device == "cuda" || device == "vaapi" || device == "drm"));
}

// With a device set, FFmpeg decodes on it, and goes back to software by itself for a stream that it cannot take.
void attach_device(AVCodecContext& context, const video::DecoderSettings& settings) {
  for (int index = 0; const AVCodecHWConfig* way = avcodec_get_hw_config(context.codec, index); ++index) {
    if ((way->methods & AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX) == 0) continue;
    if (!is_wanted(av_hwdevice_get_type_name(way->device_type), settings.hardware)) continue;
    Options options;
    if (settings.keeps_on_gpu && way->device_type == AV_HWDEVICE_TYPE_CUDA) {
      // The CUDA back end works in the primary context, and addresses from another would mean nothing to it.
      options.set("primary_ctx", "1");
      context.extra_hw_frames = video::kLiveKeptFrames + 1;
    }
    if (av_hwdevice_ctx_create(&context.hw_device_ctx, way->device_type, nullptr, *options.get(), 0) >= 0) return;
  }
}

int try_codec(const AVCodec& codec, const AVStream& stream, const video::DecoderSettings& settings,
              FunctionRef<void(AVCodecContext&)> prepare, Owned<AVCodecContext>& context) {
  context.reset(allocated(avcodec_alloc_context3(&codec)));
  check(avcodec_parameters_to_context(context.get(), stream.codecpar), "set up the decoder");
  context->pkt_timebase = stream.time_base;
  context->max_pixels = media::kMaxPicturePixels;
  // Each further thread would hold a frame and its own tables, and put a camera one more frame behind. Nor would it
  // have an account.
  context->thread_count = 1;
  prepare(*context);
  attach_device(*context, settings);
  return avcodec_open2(context.get(), &codec, nullptr);
}

}  // namespace

Owned<AVCodecContext> open_codec(const AVStream& stream, const video::DecoderSettings& settings,
                                 FunctionRef<void(AVCodecContext&)> prepare) {
  const char* name = avcodec_get_name(stream.codecpar->codec_id);
  Owned<AVCodecContext> context;
  if (settings.hardware == "v4l2m2m") {
    const AVCodec* on_device = avcodec_find_decoder_by_name(format("{}_v4l2m2m", name).c_str());
    if (on_device != nullptr && try_codec(*on_device, stream, settings, prepare, context) >= 0) return context;
  }
  const AVCodec* codec = avcodec_find_decoder(stream.codecpar->codec_id);
  if (codec == nullptr) fail_unsupported(format("the installed FFmpeg has no decoder for {}", name));
  check(try_codec(*codec, stream, settings, prepare, context), format("open the decoder for {}", name));
  return context;
}

void parse_header(AVCodecContext& codec, const AVPacket& packet) {
  const std::unique_ptr<AVCodecParserContext, decltype(&av_parser_close)> parser(av_parser_init(codec.codec_id),
                                                                                 av_parser_close);
  if (!parser || packet.size == 0) return;
  parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
  std::uint8_t* frame = nullptr;
  int frame_bytes = 0;
  av_parser_parse2(parser.get(), &codec, &frame, &frame_bytes, packet.data, packet.size, packet.pts, packet.dts, -1);
  if (codec.width == 0) std::tie(codec.width, codec.height) = std::pair(parser->width, parser->height);
  if (codec.pix_fmt == AV_PIX_FMT_NONE) codec.pix_fmt = static_cast<AVPixelFormat>(parser->format);
}

}  // namespace thimble::ffmpeg
