// Finds the JPEGs in a run of bytes, each as soon as its last byte has come. FFmpeg's parser waits for the next one to
// begin, and its reader of HTTP's multipart form needs boundaries and lengths that many cameras get wrong.
//
// A JPEG's segments are passed over by their lengths, because a thumbnail inside one has an end of its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace thimble::ffmpeg {

class JpegSplitter {
 public:
  struct Found {
    std::size_t begin = 0;  // What lies before it is of no use.
    std::size_t end = 0;    // 0 while no JPEG is whole.
  };

  // `bytes` goes on from the last call's `begin`, or from its `end` if it found a JPEG.
  Found find(std::span<const std::uint8_t> bytes);

 private:
  std::size_t scanned_ = 0;  // Of the JPEG that has begun, or 0. It may lie beyond the bytes that have come.
};

}  // namespace thimble::ffmpeg
