// A decoded frame goes to the device as its decoder laid it out, so 4:2:0 video takes 1.5 bytes a pixel.
#pragma once

#include "cuda/device.h"
#include "video/frame.h"

namespace thimble::cuda {

// 0 for a frame that is on the GPU already.
std::size_t upload_bytes(const video::Frame& frame);

// Copies the frame to `room`, if it is not there, and describes it.
Picture upload_frame(Device& device, const video::Frame& frame, std::byte* room);

}  // namespace thimble::cuda
