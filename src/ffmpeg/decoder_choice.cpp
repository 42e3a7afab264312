#include "ffmpeg/decoder_choice.h"

#include <algorithm>

#include "video/jetson.h"

namespace thimble::ffmpeg {
namespace {

// In FFmpeg's order of preference.
Decoders all_decoders_for(AVCodecID codec) {
  Decoders decoders;
  void* place = nullptr;
  while (const AVCodec* each = av_codec_iterate(&place)) {
    if (each->id == codec && av_codec_is_decoder(each) != 0) decoders.push_back(each);
  }
  return decoders;
}

[[noreturn]] void fail_with_choices(const std::string& cause, AVCodecID codec) {
  std::string names;
  for (const AVCodec* each : all_decoders_for(codec)) names += format("{}{}", names.empty() ? "" : ", ", each->name);
  fail_unsupported(format("{}; for {}, the installed FFmpeg has {}", cause, avcodec_get_name(codec),
                          names.empty() ? "none" : names));
}

Decoders named_decoders(AVCodecID codec, const std::vector<std::string>& names) {
  Decoders decoders;
  std::string others;
  for (const std::string& name : names) {
    const AVCodec* const decoder = avcodec_find_decoder_by_name(name.c_str());
    if (decoder == nullptr) fail_with_choices(format("there is no decoder named \"{}\"", name), codec);
    if (decoder->id == codec) decoders.push_back(decoder);
    others += format("{}{} decodes {}", others.empty() ? "" : ", ", name, avcodec_get_name(decoder->id));
  }
  if (decoders.empty()) fail_with_choices(format("the video is {}, but {}", avcodec_get_name(codec), others), codec);
  return decoders;
}

bool is_for_jetson(const AVCodec& decoder) {
  return std::ranges::any_of(video::kJetsonDecoderEndings,
                             [&](std::string_view ending) { return std::string_view(decoder.name).ends_with(ending); });
}

bool is_wished_for(const AVCodec& decoder, std::string_view hardware) {
  if (hardware == "v4l2m2m") return std::string_view(decoder.name).ends_with("_v4l2m2m");
  // Only these two have parsers that tell the size and the depth before the engine sees a packet.
  const bool can_be_watched = decoder.id == AV_CODEC_ID_H264 || decoder.id == AV_CODEC_ID_HEVC;
  return (hardware == "auto" || hardware == "jetson") && can_be_watched && is_for_jetson(decoder) &&
         video::has_jetson_video_engine();
}

}  // namespace

const AVCodec& usual_decoder(AVCodecID codec) {
  const AVCodec* const decoder = avcodec_find_decoder(codec);
  if (decoder == nullptr)
    fail_unsupported(format("the installed FFmpeg has no decoder for {}", avcodec_get_name(codec)));
  return *decoder;
}

Decoders decoders_to_try(AVCodecID codec, const video::DecoderSettings& settings) {
  if (!settings.decoders.empty()) return named_decoders(codec, settings.decoders);
  Decoders decoders;
  if (settings.hardware != "none") decoders = all_decoders_for(codec);
  std::erase_if(decoders, [&](const AVCodec* each) { return !is_wished_for(*each, settings.hardware); });
  decoders.push_back(&usual_decoder(codec));
  return decoders;
}

std::string objection_to(const AVCodec& decoder, int pixel_format) {
  if (!is_for_jetson(decoder)) return {};
  if (!video::has_jetson_video_engine()) return "neither /dev/nvhost-nvdec nor /dev/v4l2-nvdec can be opened";
  // They fill three planes of bytes, whatever the stream holds.
  if (pixel_format == AV_PIX_FMT_NONE || pixel_format == AV_PIX_FMT_YUV420P || pixel_format == AV_PIX_FMT_YUVJ420P)
    return {};
  return format("it gives only yuv420p, and the video is {}",
                av_get_pix_fmt_name(static_cast<AVPixelFormat>(pixel_format)));
}

}  // namespace thimble::ffmpeg
