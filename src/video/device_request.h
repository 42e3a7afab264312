// What is asked of a V4L2 camera, as in /dev/video0?size=1280x720&rate=15&format=mjpeg.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "vision/letterbox.h"

namespace thimble::video {

inline constexpr std::array<std::string_view, 9> kDeviceFormats{"mjpeg",  "h264",  "yuyv",  "uyvy", "nv12",
                                                                "yuv420", "rgb24", "bgr24", "grey"};

// What is empty or 0 is left to the device.
struct DeviceRequest {
  std::string path;
  vision::Size size;
  double rate = 0;  // Frames a second.
  std::string format;
};

// Throws if a parameter is unknown or out of range.
DeviceRequest parse_device_address(std::string_view address);

}  // namespace thimble::video
