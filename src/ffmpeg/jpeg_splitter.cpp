#include "ffmpeg/jpeg_splitter.h"

#include <algorithm>
#include <utility>

namespace thimble::ffmpeg {
namespace {

constexpr std::uint8_t kMarker = 0xFF;
constexpr std::uint8_t kFirstRestart = 0xD0;
constexpr std::uint8_t kStart = 0xD8;
constexpr std::uint8_t kEnd = 0xD9;
constexpr std::uint8_t kSignature[] = {kMarker, kStart, kMarker};

}  // namespace

JpegSplitter::Found JpegSplitter::find(std::span<const std::uint8_t> bytes) {
  std::size_t begin = 0;
  if (scanned_ == 0) {
    const auto signature = std::ranges::search(bytes, kSignature);
    if (signature.empty()) return {bytes.size() - std::min(bytes.size(), sizeof kSignature - 1)};
    begin = signature.begin() - bytes.begin();
    scanned_ = 2;
  }
  const std::span<const std::uint8_t> jpeg = bytes.subspan(begin);
  while (scanned_ + 2 <= jpeg.size()) {
    const std::uint8_t code = jpeg[scanned_ + 1];
    if (jpeg[scanned_] != kMarker || code == kMarker) {
      scanned_ =
          std::find(jpeg.begin() + static_cast<std::ptrdiff_t>(scanned_) + 1, jpeg.end(), kMarker) - jpeg.begin();
    } else if (code == kEnd || code == kStart) {  // Some cameras leave out the end marker.
      return {begin, begin + std::exchange(scanned_, 0) + (code == kEnd ? 2 : 0)};
    } else if (code <= 1 || (code >= kFirstRestart && code < kStart)) {
      scanned_ += 2;
    } else if (scanned_ + 4 <= jpeg.size()) {
      scanned_ += 2 + (jpeg[scanned_ + 2] << 8 | jpeg[scanned_ + 3]);
    } else {
      break;
    }
  }
  return {begin};
}

}  // namespace thimble::ffmpeg
