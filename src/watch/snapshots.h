// Small JPEG files of a frame, for the record and the live view.
#pragma once

#include <cstddef>
#include <string>

#include "video/frame.h"
#include "vision/box.h"

namespace thimble::watch {

// Neither file is larger.
inline constexpr std::size_t kMostSceneBytes = std::size_t{128} * 1024;
inline constexpr std::size_t kMostDetailBytes = std::size_t{32} * 1024;
// What making one takes besides.
inline constexpr std::size_t kSnapshotWorkBytes = std::size_t{768} * 1024;

// The whole frame, at its true proportions.
std::string scene_jpeg(const video::Frame& frame);
// What is in the box, whose edges are fractions of the frame.
std::string detail_jpeg(const video::Frame& frame, const vision::Box& box);

}  // namespace thimble::watch
