#include "ffmpeg/readable_frames.h"

extern "C" {
#include <libavutil/hwcontext.h>
#ifndef THIMBLE_LEAN_FFMPEG
#include <libswscale/swscale.h>
#endif
}

#include "base/error.h"
#include "ffmpeg/frame_layout.h"

namespace thimble::ffmpeg {
namespace {

Owned<AVFrame> blank_copy(const AVFrame& frame) {
  Owned<AVFrame> copy(allocated(av_frame_alloc()));
  check(av_frame_copy_props(copy.get(), &frame), "copy a frame");
  return copy;
}

}  // namespace

Owned<AVFrame> ReadableFrames::from(Owned<AVFrame> frame) {
  if (frame->hw_frames_ctx != nullptr) {
    if (keeps_on_gpu_ && frame->format == AV_PIX_FMT_CUDA && is_readable(layout_of(*frame))) return frame;
    Owned<AVFrame> copy = blank_copy(*frame);
    check(av_hwframe_transfer_data(copy.get(), frame.get(), 0), "fetch a frame from the device");
    frame = std::move(copy);
  }
  return is_readable(frame->format) ? std::move(frame) : converted(*frame);
}

#ifdef THIMBLE_LEAN_FFMPEG

// It has no libswscale, which is half a mebibyte and serves only some raw video.
ReadableFrames::~ReadableFrames() = default;

void ReadableFrames::require_known(int pixel_format) {
  if (pixel_format == AV_PIX_FMT_NONE || is_readable(pixel_format)) return;
  const char* name = av_get_pix_fmt_name(static_cast<AVPixelFormat>(pixel_format));
  fail_unsupported(format("the installed FFmpeg cannot convert pixels of the format {}", name));
}

Owned<AVFrame> ReadableFrames::converted(const AVFrame& frame) {
  require_known(frame.format);
  fail("a frame has no format");
}

#else

ReadableFrames::~ReadableFrames() { sws_freeContext(scaler_); }

void ReadableFrames::require_known(int /*pixel_format*/) {}

// YUV stays YUV, so that its tags still hold.
Owned<AVFrame> ReadableFrames::converted(const AVFrame& frame) {
  const auto from = static_cast<AVPixelFormat>(frame.format);
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(from);
  const bool is_yuv = layout.nb_components >= 3 && (layout.flags & AV_PIX_FMT_FLAG_RGB) == 0;
  const AVPixelFormat to = is_yuv ? AV_PIX_FMT_YUV444P : AV_PIX_FMT_RGB24;
  Owned<AVFrame> copy = blank_copy(frame);
  copy->format = to;
  copy->width = frame.width;
  copy->height = frame.height;
  check(av_frame_get_buffer(copy.get(), 0), "allocate a frame");
  scaler_ = sws_getCachedContext(scaler_, frame.width, frame.height, from, frame.width, frame.height, to, SWS_POINT,
                                 nullptr, nullptr, nullptr);
  if (scaler_ == nullptr) fail("pixels of the format {} are not read", layout.name);
  check(sws_scale(scaler_, frame.data, frame.linesize, 0, frame.height, copy->data, copy->linesize), "convert a frame");
  return copy;
}

#endif

}  // namespace thimble::ffmpeg
