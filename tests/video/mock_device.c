// Preloaded, it makes a regular file answer V4L2's requests as the kernel's documentation says that a USB camera does:
// 64 x 48 in YUYV with padded rows, at 10 or 30 frames a second. The left half is dark, and the right half bright.
// The file is its buffers. Every third frame is marked as damaged, and is black.
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kWidth = 64, kHeight = 48, kStride = 2 * kWidth + 32, kFrameBytes = kStride * kHeight, kSlotBytes = 65536 };

static unsigned buffers;
static unsigned queued;  // A bit for each.
static unsigned frames;
static int is_streaming;

static int refuse(int cause) {
  errno = cause;
  return -1;
}

static int give_frame(int device, struct v4l2_buffer* buffer) {
  const unsigned index = frames % buffers;
  if (!is_streaming || (queued >> index & 1) == 0) return refuse(EINVAL);
  queued &= ~(1U << index);
  const int is_damaged = ++frames % 3 == 0;
  unsigned char frame[kFrameBytes];
  for (int at = 0; at < kFrameBytes; ++at) frame[at] = at % 2 ? 128 : (at % kStride < kWidth || is_damaged ? 16 : 235);
  usleep(10000);
  buffer->index = index;
  buffer->bytesused = kFrameBytes;
  buffer->flags = is_damaged ? V4L2_BUF_FLAG_ERROR : 0;
  return pwrite(device, frame, sizeof frame, (off_t)index * kSlotBytes) == kFrameBytes ? 0 : -1;
}

int ioctl(int device, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void* const argument = va_arg(arguments, void*);
  va_end(arguments);
  struct v4l2_buffer* const buffer = argument;
  switch (request) {
    case VIDIOC_QUERYCAP:
      ((struct v4l2_capability*)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
      return 0;
    case VIDIOC_ENUM_FMT: {
      struct v4l2_fmtdesc* const each = argument;
      each->pixelformat = each->index == 0 ? V4L2_PIX_FMT_SRGGB10 : V4L2_PIX_FMT_YUYV;
      return each->index < 2 ? 0 : refuse(EINVAL);
    }
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
      ((struct v4l2_format*)argument)->fmt.pix = (struct v4l2_pix_format){
          .width = kWidth, .height = kHeight, .pixelformat = V4L2_PIX_FMT_YUYV, .bytesperline = kStride};
      return 0;
    case VIDIOC_G_PARM:
    case VIDIOC_S_PARM: {
      struct v4l2_captureparm* const timing = &((struct v4l2_streamparm*)argument)->parm.capture;
      const int is_slow = timing->timeperframe.denominator < 20 * timing->timeperframe.numerator;
      timing->capability = V4L2_CAP_TIMEPERFRAME;
      timing->timeperframe = (struct v4l2_fract){1, is_slow ? 10 : 30};
      return 0;
    }
    case VIDIOC_REQBUFS:
      buffers = ((struct v4l2_requestbuffers*)argument)->count;
      queued = frames = is_streaming = 0;
      return ftruncate(device, (off_t)buffers * kSlotBytes);
    case VIDIOC_QUERYBUF:
      buffer->length = kFrameBytes;
      buffer->m.offset = buffer->index * kSlotBytes;
      return 0;
    case VIDIOC_QBUF:
      if (buffer->index >= buffers || (queued >> buffer->index & 1) != 0) return refuse(EINVAL);
      queued |= 1U << buffer->index;
      return 0;
    case VIDIOC_STREAMON:
      is_streaming = 1;
      return 0;
    case VIDIOC_DQBUF:
      return give_frame(device, buffer);
    default:
      return (int)syscall(SYS_ioctl, device, request, argument);
  }
}
