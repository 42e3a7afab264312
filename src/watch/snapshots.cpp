#include "watch/snapshots.h"

#include "base/function_ref.h"
#include "media/picture_writer.h"
#include "video/frame_rows.h"
#include "vision/crops.h"
#include "vision/letterbox_rows.h"
#include "vision/pixel_aspect.h"

namespace thimble::watch {
namespace {

constexpr vision::Size kLargestScene{800, 600};
constexpr vision::Size kLargestDetail{256, 192};
constexpr vision::Margin kDetailMargin{0.1F, 0.25F};

vision::Size within(vision::Size size, vision::Size largest) {
  if (size.width <= largest.width && size.height <= largest.height) return size;
  return vision::letterbox(size, largest, vision::Fit::centre).resized;
}

// Rain and the noise of a night cost many bytes.
std::string as_good_as_fits(FunctionRef<std::string(int quality)> encode) {
  for (const int quality : {75, 35, 10}) {
    std::string jpeg = encode(quality);
    jpeg.shrink_to_fit();
    if (!jpeg.empty()) return jpeg;
  }
  return {};
}

}  // namespace

std::string scene_jpeg(const video::Frame& frame) {
  const vision::Size size = within(vision::shown_size(frame.size(), frame.pixel_aspect()), kLargestScene);
  return as_good_as_fits([&](int quality) {
    video::FrameRows whole(frame);
    vision::LetterboxRows rows;
    rows.start(whole, vision::letterbox(frame.size(), size, vision::Fit::stretch));
    return media::jpeg_in_memory(rows, quality, kMostSceneBytes);
  });
}

std::string detail_jpeg(const video::Frame& frame, const vision::Box& box) {
  const auto width = static_cast<float>(frame.size().width);
  const auto height = static_cast<float>(frame.size().height);
  const vision::Region region = vision::region_of({box.x1 * width, box.y1 * height, box.x2 * width, box.y2 * height},
                                                  kDetailMargin, frame.size());
  vision::Crop crop;
  crop.aim(region, within(vision::shown_size(region.size, frame.pixel_aspect()), kLargestDetail));
  video::FrameRows whole(frame);
  vision::cut_crops(whole, {&crop, 1});
  return as_good_as_fits([&](int quality) {
    vision::ViewRows rows(crop.view());
    return media::jpeg_in_memory(rows, quality, kMostDetailBytes);
  });
}

}  // namespace thimble::watch
