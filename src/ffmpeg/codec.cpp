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

}  // namespace

Owned<AVCodecContext> new_context(const AVCodec& decoder, const AVStream& stream) {
  Owned<AVCodecContext> context(allocated(avcodec_alloc_context3(&decoder)));
  check(avcodec_parameters_to_context(context.get(), stream.codecpar), "set up the decoder");
  context->pkt_timebase = stream.time_base;
  context->max_pixels = media::kMaxPicturePixels;
  // Each further thread would hold a frame and its own tables, and put a camera one more frame behind. Nor would it
  // have an account.
  context->thread_count = 1;
  return context;
}

Owned<AVCodecContext> open_codec(const Decoders& decoders, const AVStream& stream,
                                 const video::DecoderSettings& settings, FunctionRef<void(AVCodecContext&)> prepare) {
  std::string failures;
  for (const AVCodec* decoder : decoders) {
    Owned<AVCodecContext> context = new_context(*decoder, stream);
    prepare(*context);
    std::string cause = objection_to(*decoder, context->pix_fmt);
    if (cause.empty()) {
      attach_device(*context, settings);
      const int code = avcodec_open2(context.get(), decoder, nullptr);
      if (code >= 0) return context;
      cause = describe_error(code) + (wraps_driver(*decoder) ? " (its device or driver may be missing, or busy)" : "");
    }
    failures += format("{}{}: {}", failures.empty() ? "" : "; nor ", decoder->name, cause);
  }
  fail("cannot open the decoder {}", failures);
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
