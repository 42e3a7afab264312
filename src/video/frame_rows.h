// A frame as upright RGB. Only the rows asked for are converted, so no RGB copy of the frame ever exists.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/row_source.h"
#include "video/frame.h"

namespace thimble::video {

// The shares of red and of blue in luma, as ITU-T H.273 lists them.
std::array<double, 2> luma_weights(Colours colours);

// Each pixel takes the chroma sample that covers it, as in OpenCV. Unlike other sources, rows may come in any order.
class FrameRows final : public RowSource {
 public:
  // Borrows `frame`.
  explicit FrameRows(const Frame& frame);

  int width() const override { return frame_.size().width; }
  int height() const override { return frame_.size().height; }
  const std::uint8_t* row(int y) override;

 private:
  const Frame& frame_;
  std::vector<std::uint8_t> row_;
};

}  // namespace thimble::video
