// Preloaded, it gives the machine a Jetson's device node, and FFmpeg the decoders h264_nvmpi and hevc_nvmpi. They are
// FFmpeg's own under those names, with the habits that the sources of jetson-ffmpeg and of NVIDIA's patch show:
// - They must be opened with a size, and ask for a buffer at once, though they do not claim AV_CODEC_CAP_DR1.
// - Their frames have the colour tags that they were opened with.
// - A frame of another size or format would overrun its buffer. Here it aborts.
//
// Each opening is logged. MOCK_JETSON_FAULT=absent takes the node away, and `busy` makes opening fail.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libavcodec/avcodec.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name.
#define REAL(function) (__extension__(__typeof__(&function)) dlsym(RTLD_NEXT, #function))

enum { kMocks = 2 };

// FFmpeg's private part of a decoder follows the public one.
static struct {
  AVCodec codec;
  void* private_part[32];
} mocks[kMocks];

// One stream is decoded on each thread.
static _Thread_local AVCodecContext opened;

__attribute__((constructor)) static void make_mocks(void) {
  const char* const names[kMocks][2] = {{"h264", "h264_nvmpi"}, {"hevc", "hevc_nvmpi"}};
  for (int index = 0; index < kMocks; ++index) {
    memcpy(&mocks[index], REAL(avcodec_find_decoder_by_name)(names[index][0]), sizeof mocks[index]);
    mocks[index].codec.name = names[index][1];
    mocks[index].codec.capabilities = AV_CODEC_CAP_DELAY | AV_CODEC_CAP_HARDWARE;
  }
}

static int is_mock(const AVCodec* codec) { return codec == &mocks[0].codec || codec == &mocks[1].codec; }

static int has_fault(const char* fault) {
  const char* const asked = getenv("MOCK_JETSON_FAULT");
  return asked != NULL && strcmp(asked, fault) == 0;
}

int access(const char* path, int mode) {
  return strcmp(path, "/dev/v4l2-nvdec") == 0 && !has_fault("absent") ? 0 : REAL(access)(path, mode);
}

// As the header declares it.
#if LIBAVCODEC_VERSION_MAJOR >= 59
typedef const AVCodec FoundCodec;
#else
typedef AVCodec FoundCodec;
#endif

FoundCodec* avcodec_find_decoder_by_name(const char* name) {
  for (int index = 0; index < kMocks; ++index) {
    if (strcmp(name, mocks[index].codec.name) == 0) return &mocks[index].codec;
  }
  return REAL(avcodec_find_decoder_by_name)(name);
}

// They come after all the others, as they do in a real build.
const AVCodec* av_codec_iterate(void** opaque) {
  if (*opaque == &mocks[1]) return NULL;
  const AVCodec* const next = *opaque == &mocks[0] ? NULL : REAL(av_codec_iterate)(opaque);
  if (next != NULL) return next;
  *opaque = &mocks[*opaque == &mocks[0] ? 1 : 0];
  return *opaque;
}

int avcodec_open2(AVCodecContext* avctx, const AVCodec* codec, AVDictionary** options) {
  if (!is_mock(codec)) return REAL(avcodec_open2)(avctx, codec, options);
  if (has_fault("busy")) return AVERROR_EXTERNAL;
  opened = *avctx;
  int code = REAL(avcodec_open2)(avctx, codec, options);
  AVFrame* first = av_frame_alloc();
  if (first == NULL) return AVERROR(ENOMEM);
  first->width = opened.width;
  first->height = opened.height;
  first->format = AV_PIX_FMT_YUV420P;
  if (code >= 0) code = avctx->get_buffer2(avctx, first, 0);
  av_frame_free(&first);
  if (code >= 0) fprintf(stderr, "opened %s at %dx%d\n", codec->name, opened.width, opened.height);
  return code;
}

int avcodec_receive_frame(AVCodecContext* avctx, AVFrame* frame) {
  const int code = REAL(avcodec_receive_frame)(avctx, frame);
  if (code < 0 || !is_mock(avctx->codec)) return code;
  if (frame->width != opened.width || frame->height != opened.height) abort();
  if (frame->format != AV_PIX_FMT_YUV420P && frame->format != AV_PIX_FMT_YUVJ420P) abort();
  frame->format = AV_PIX_FMT_YUV420P;
  frame->colorspace = opened.colorspace;
  frame->color_range = opened.color_range;
  return code;
}
