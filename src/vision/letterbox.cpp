#include "vision/letterbox.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"

namespace thimble::vision {
namespace {

void require_positive(Size size, const char* what) {
  if (size.width <= 0 || size.height <= 0) fail("{} is {} x {} pixels", what, size.width, size.height);
}

// A sliver of a picture still gets one row or column.
int to_side(double whole_pixels) { return std::max(checked_cast<int>(static_cast<std::int64_t>(whole_pixels)), 1); }

void centre(Letterbox& box) {
  box.left = (box.target.width - box.resized.width) / 2;
  box.top = (box.target.height - box.resized.height) / 2;
}

void fit_inside(Letterbox& box, Fit fit) {
  const double scale = std::min(box.scale_x, box.scale_y);
  const auto side = [&](int source) {
    return to_side(fit == Fit::centre ? std::nearbyint(source * scale) : std::trunc(source * scale));
  };
  box.scale_x = box.scale_y = scale;
  box.resized = {side(box.source.width), side(box.source.height)};
  if (fit == Fit::centre) centre(box);
}

// As torchvision's Resize and CenterCrop: the longer side is truncated, and the margin is rounded with ties to even.
void crop_centre(Letterbox& box, double fraction) {
  if (!(fraction >= 0.01 && fraction <= 1)) fail("the crop fraction is {}; it must be from 0.01 to 1", fraction);
  constexpr double kRoundingSlack = 1e-6;
  const auto scale_to_cover = [&](int source, int target) {
    return std::floor(target / fraction + kRoundingSlack) / source;
  };
  const double scale = std::max(scale_to_cover(box.source.width, box.target.width),
                                scale_to_cover(box.source.height, box.target.height));
  box.scale_x = box.scale_y = scale;
  box.resized = {to_side(box.source.width * scale + kRoundingSlack),
                 to_side(box.source.height * scale + kRoundingSlack)};
  box.left = -static_cast<int>(std::nearbyint((box.resized.width - box.target.width) / 2.0));
  box.top = -static_cast<int>(std::nearbyint((box.resized.height - box.target.height) / 2.0));
}

float map_back(float position, int padding, double scale, int side) {
  return static_cast<float>(std::clamp((static_cast<double>(position) - padding) / scale, 0.0, 1.0 * side));
}

Size round_up_sides(Size size, int stride) { return {round_up(size.width, stride), round_up(size.height, stride)}; }

}  // namespace

float Letterbox::source_x(float x) const { return map_back(x, left, scale_x, source.width); }

float Letterbox::source_y(float y) const { return map_back(y, top, scale_y, source.height); }

Letterbox letterbox(Size source, Size target, Fit fit, double crop_fraction) {
  require_positive(source, "the picture");
  require_positive(target, "the network's input");
  Letterbox box{.source = source, .resized = target, .target = target};
  box.scale_x = static_cast<double>(target.width) / source.width;
  box.scale_y = static_cast<double>(target.height) / source.height;
  if (fit == Fit::crop) {
    crop_centre(box, crop_fraction);
  } else if (fit != Fit::stretch) {
    fit_inside(box, fit);
  }
  return box;
}

Letterbox rectangular_letterbox(Size source, Size limit, int stride, Fit fit) {
  THIMBLE_CHECK(stride > 0 && (fit == Fit::centre || fit == Fit::top_left));
  Letterbox box = letterbox(source, round_up_sides(limit, stride), fit);
  box.target = round_up_sides(box.resized, stride);
  if (fit == Fit::centre) centre(box);
  return box;
}

}  // namespace thimble::vision
