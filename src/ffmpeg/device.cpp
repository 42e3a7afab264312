// A camera through Video4Linux2, by the streaming with mapped buffers that the kernel's documentation describes.
//
// FFmpeg's own input device asks the driver for as many buffers as it will give, commonly 32, and maps them all: 127
// MiB for 1080p in YUYV, which no hook sees. Here there are three, and they are charged. Each frame is copied out, so
// its buffer goes straight back to the driver.
extern "C" {
#include <libavutil/imgutils.h>
}

#include <fcntl.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "ffmpeg/capture.h"

namespace thimble::ffmpeg {
namespace {

constexpr unsigned kBuffers = 3;
constexpr v4l2_buf_type kCapture = V4L2_BUF_TYPE_VIDEO_CAPTURE;
constexpr unsigned kTicksPerFrame = 1000;
constexpr double kRateTolerance = 0.05;

struct Coding {
  std::string_view name;  // One of video::kDeviceFormats.
  std::uint32_t code;
  AVCodecID codec = AV_CODEC_ID_RAWVIDEO;
  AVPixelFormat pixels = AV_PIX_FMT_NONE;
};

// In order of preference. USB 2 carries large raw frames only a few times a second.
constexpr Coding kCodings[] = {
    {"mjpeg", V4L2_PIX_FMT_MJPEG, AV_CODEC_ID_MJPEG},
    {"mjpeg", V4L2_PIX_FMT_JPEG, AV_CODEC_ID_MJPEG},
    {.name = "nv12", .code = V4L2_PIX_FMT_NV12, .pixels = AV_PIX_FMT_NV12},
    {.name = "yuv420", .code = V4L2_PIX_FMT_YUV420, .pixels = AV_PIX_FMT_YUV420P},
    {.name = "yuyv", .code = V4L2_PIX_FMT_YUYV, .pixels = AV_PIX_FMT_YUYV422},
    {.name = "uyvy", .code = V4L2_PIX_FMT_UYVY, .pixels = AV_PIX_FMT_UYVY422},
    {.name = "rgb24", .code = V4L2_PIX_FMT_RGB24, .pixels = AV_PIX_FMT_RGB24},
    {.name = "bgr24", .code = V4L2_PIX_FMT_BGR24, .pixels = AV_PIX_FMT_BGR24},
    {"h264", V4L2_PIX_FMT_H264, AV_CODEC_ID_H264},
    {.name = "grey", .code = V4L2_PIX_FMT_GREY, .pixels = AV_PIX_FMT_GRAY8},
};

struct Unmap {
  void operator()(std::uint8_t* data) const { munmap(data, bytes); }

  std::size_t bytes = 0;
};

class Device final : public Capture {
 public:
  Device(const video::DeviceRequest& request, Patience& patience, Account& account)
      : patience_(patience), device_(open(request.path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)) {
    if (device_.get() < 0 && errno == EACCES) fail("this user may not open the device; add it to the group `video`");
    if (device_.get() < 0) fail_with_errno("open", "the device");
    require_camera();
    coding_ = choose_coding(request.format);
    set_format(request.size);
    if (request.rate > 0) set_rate(request.rate);
    map_buffers(account);
    int type = kCapture;
    // Closing the device stops the stream.
    require(VIDIOC_STREAMON, type, "start");
  }

  void describe(AVCodecParameters& stream) const override {
    stream.codec_id = coding_.codec;
    if (coding_.codec != AV_CODEC_ID_RAWVIDEO) return;
    stream.format = coding_.pixels;
    stream.width = static_cast<int>(layout_.width);
    stream.height = static_cast<int>(layout_.height);
    const bool is_rgb = coding_.pixels == AV_PIX_FMT_RGB24 || coding_.pixels == AV_PIX_FMT_BGR24;
    if (is_rgb) return;
    const unsigned matrix = layout_.ycbcr_enc != V4L2_YCBCR_ENC_DEFAULT
                                ? layout_.ycbcr_enc
                                : unsigned{V4L2_MAP_YCBCR_ENC_DEFAULT(layout_.colorspace)};
    const bool is_full_range = layout_.quantization == V4L2_QUANTIZATION_DEFAULT
                                   ? layout_.colorspace == V4L2_COLORSPACE_JPEG
                                   : layout_.quantization == V4L2_QUANTIZATION_FULL_RANGE;
    if (matrix == V4L2_YCBCR_ENC_709) stream.color_space = AVCOL_SPC_BT709;
    stream.color_range = is_full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
  }

  int read(AVPacket& packet) override {
    if (!patience_.wait_for(device_.get())) return AVERROR_EXIT;
    v4l2_buffer buffer{.type = kCapture, .memory = V4L2_MEMORY_MMAP};
    if (!ask(VIDIOC_DQBUF, buffer)) return AVERROR(errno);
    const auto& mapped = buffers_.at(buffer.index);
    const std::size_t bytes = std::min<std::size_t>(buffer.bytesused, mapped.get_deleter().bytes);
    const bool is_sound = (buffer.flags & V4L2_BUF_FLAG_ERROR) == 0 && bytes > 0;
    const int code = is_sound ? copy({mapped.get(), bytes}, packet) : AVERROR(EAGAIN);
    require(VIDIOC_QBUF, buffer, "give a buffer back to");
    // UVC does not mark H.264's key frames, and the codec waits for one by itself.
    packet.flags |= AV_PKT_FLAG_KEY;
    return code;
  }

 private:
  template <class Argument>
  bool ask(unsigned long request, Argument& argument) const {
    while (ioctl(device_.get(), request, &argument) != 0) {
      if (errno != EINTR) return false;
    }
    return true;
  }

  template <class Argument>
  void require(unsigned long request, Argument& argument, std::string_view action) const {
    if (ask(request, argument)) return;
    if (errno == EBUSY) fail("another program is using the device");
    if (errno == ENOSPC) fail("the USB bus has no room for this stream; ask for format=mjpeg, or a smaller size");
    fail_with_errno(action, "the device");
  }

  void require_camera() const {
    v4l2_capability all{};
    if (!ask(VIDIOC_QUERYCAP, all)) fail("this is not a V4L2 device");
    const std::uint32_t own = (all.capabilities & V4L2_CAP_DEVICE_CAPS) != 0 ? all.device_caps : all.capabilities;
    if ((own & V4L2_CAP_VIDEO_CAPTURE) != 0 && (own & V4L2_CAP_STREAMING) != 0) return;
    if ((own & V4L2_CAP_VIDEO_CAPTURE_MPLANE) != 0)
      fail("the device has only V4L2's multi-planar interface, which is not read; pipe its video in");
    fail("this device streams no video; a USB camera has several, and it is usually the first that does");
  }

  Coding choose_coding(std::string_view name) const {
    std::vector<std::uint32_t> offered;
    for (v4l2_fmtdesc each{.type = kCapture}; ask(VIDIOC_ENUM_FMT, each); ++each.index)
      offered.push_back(each.pixelformat);
    std::string names;
    for (const Coding& coding : kCodings) {
      if (std::ranges::count(offered, coding.code) == 0) continue;
      if (name.empty() || name == coding.name) return coding;
      names += format("{}{}", names.empty() ? "" : ", ", coding.name);
    }
    if (names.empty())
      fail("the device offers no format that is read; for a bare sensor, pipe in rpicam-vid or the like");
    fail("the device does not offer {}, but {}", name, names);
  }

  // A driver does not refuse what it cannot do, but answers with the nearest that it can.
  void set_format(vision::Size size) {
    v4l2_format wanted{.type = kCapture};
    require(VIDIOC_G_FMT, wanted, "read the format of");
    v4l2_pix_format& layout = wanted.fmt.pix;
    layout = {.width = size.width > 0 ? static_cast<unsigned>(size.width) : layout.width,
              .height = size.width > 0 ? static_cast<unsigned>(size.height) : layout.height,
              .pixelformat = coding_.code,
              .field = V4L2_FIELD_ANY,
              .priv = V4L2_PIX_FMT_PRIV_MAGIC};
    require(VIDIOC_S_FMT, wanted, "set the format of");
    if (layout.pixelformat != coding_.code) fail("the device lists {}, but does not take it", coding_.name);
    if (size.width > 0 && size != vision::Size{static_cast<int>(layout.width), static_cast<int>(layout.height)}) {
      fail("the device has no {}x{} in {}; its nearest is {}x{}", size.width, size.height, coding_.name, layout.width,
           layout.height);
    }
    layout_ = layout;
  }

  void set_rate(double rate) const {
    v4l2_streamparm wanted{.type = kCapture};
    if (!ask(VIDIOC_G_PARM, wanted) || (wanted.parm.capture.capability & V4L2_CAP_TIMEPERFRAME) == 0)
      fail("the device's rate cannot be set");
    v4l2_fract& period = wanted.parm.capture.timeperframe;
    period = {kTicksPerFrame, static_cast<unsigned>(std::lround(rate * kTicksPerFrame))};
    require(VIDIOC_S_PARM, wanted, "set the rate of");
    const double given = static_cast<double>(period.denominator) / std::max(period.numerator, 1U);
    if (std::abs(given - rate) > kRateTolerance * rate)
      fail("the device has no rate of {} at this size and format; its nearest is {}", rate,
           std::round(given * 100) / 100);
  }

  void map_buffers(Account& account) {
    v4l2_requestbuffers wanted{.count = kBuffers, .type = kCapture, .memory = V4L2_MEMORY_MMAP};
    require(VIDIOC_REQBUFS, wanted, "get buffers from");
    for (unsigned index = 0; index < wanted.count; ++index) {
      v4l2_buffer buffer{.index = index, .type = kCapture, .memory = V4L2_MEMORY_MMAP};
      require(VIDIOC_QUERYBUF, buffer, "get buffers from");
      if (!account.allowance().take(buffer.length)) {
        const std::size_t bytes = account.allowance().held_bytes() + std::size_t{wanted.count - index} * buffer.length;
        throw video::Outcome{
            video::Status::over_budget,
            format("the device's buffers alone take {}", format_byte_size(std::size_t{wanted.count} * buffer.length)),
            {.least_bytes = bytes, .ample_bytes = bytes, .is_known = false}};
      }
      void* const data =
          mmap(nullptr, buffer.length, PROT_READ | PROT_WRITE, MAP_SHARED, device_.get(), buffer.m.offset);
      if (data == MAP_FAILED) fail_with_errno("map the buffers of", "the device");
      buffers_.emplace_back(static_cast<std::uint8_t*>(data), Unmap{buffer.length});
      require(VIDIOC_QBUF, buffer, "give a buffer to");
    }
  }

  int copy(std::span<std::uint8_t> frame, AVPacket& packet) const {
    if (coding_.codec == AV_CODEC_ID_RAWVIDEO) return copy_without_padding(frame, packet);
    const int code = av_new_packet(&packet, static_cast<int>(frame.size()));
    if (code >= 0) std::memcpy(packet.data, frame.data(), frame.size());
    return code;
  }

  int copy_without_padding(std::span<std::uint8_t> frame, AVPacket& packet) const {
    const auto width = static_cast<int>(layout_.width);
    const auto height = static_cast<int>(layout_.height);
    int strides[4] = {};
    if (const int code = av_image_fill_linesizes(strides, coding_.pixels, width); code < 0) return code;
    // The other planes are padded in proportion to the first.
    const std::int64_t plain = std::max(strides[0], 1);
    for (int& stride : strides)
      stride = static_cast<int>(stride * std::max<std::int64_t>(layout_.bytesperline, plain) / plain);
    std::uint8_t* planes[4] = {};
    const int padded_bytes = av_image_fill_pointers(planes, coding_.pixels, height, frame.data(), strides);
    if (padded_bytes < 0 || frame.size() < static_cast<std::size_t>(padded_bytes)) return AVERROR(EAGAIN);
    const int code = av_new_packet(&packet, av_image_get_buffer_size(coding_.pixels, width, height, 1));
    return code < 0
               ? code
               : av_image_copy_to_buffer(packet.data, packet.size, planes, strides, coding_.pixels, width, height, 1);
  }

  Patience& patience_;
  const FileDescriptor device_;
  Coding coding_{};
  v4l2_pix_format layout_{};
  std::vector<std::unique_ptr<std::uint8_t, Unmap>> buffers_;
};

}  // namespace

std::unique_ptr<Capture> open_device(const video::DecoderSettings& settings, Patience& patience, Account& account) {
  return std::make_unique<Device>(settings.device, patience, account);
}

}  // namespace thimble::ffmpeg
