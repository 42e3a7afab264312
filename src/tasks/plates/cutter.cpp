#include "tasks/plates/cutter.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "vision/roll.h"

namespace thimble::tasks {
namespace {

using vision::StraightCrop;

// How far beyond a crop the corners may move.
constexpr vision::Margin kRoomToMove{0.3F, 0.4F};

// A patch is reduced by whole factors, so it may get only half of this. A turned plate needs more rows than a level
// one.
vision::Size largest_patch_for(const CropStyle& style) {
  constexpr int kLeastSide = 64;
  const int times = style.moves_corners ? 3 : 2;
  return {std::max(times * style.size.width, kLeastSide),
          std::max(times * (style.size.height + style.size.width / 8), kLeastSide)};
}

vision::Box surroundings_of(const PlateOutline& plate, const CropStyle& style) {
  vision::Margin margin = style.margin;
  if (!plate.corners) {
    // Whichever way it turns out to lie. Estimated corners can be a little outside the box.
    constexpr float kOverhang = 0.1F;
    const float most = std::max(margin.x, margin.y);
    margin = {most + kOverhang, most + kOverhang};
  }
  if (style.moves_corners) margin = {margin.x + kRoomToMove.x, margin.y + kRoomToMove.y};
  return vision::box_around(vision::Perspective(plate.corners.value_or(vision::corners_of(plate.box))).widened(margin));
}

}  // namespace

PlateCutter::PlateCutter(const CropStyle& style) : style_(style), largest_patch_(largest_patch_for(style)) {
  plates_.reserve(kMostPlates);
  patches_.reserve(kMostPlates);
  while (patches_.size() < kMostPlates) patches_.emplace_back(largest_patch_);
  pixels_.reserve(StraightCrop::memory_bytes(largest_patch_) * 3 / 2);
}

std::size_t PlateCutter::memory_bytes() const {
  return kMostPlates * (sizeof(PlateOutline) + vision::Patch::memory_bytes(largest_patch_)) + pixels_.capacity() +
         StraightCrop::memory_bytes(style_.size) + StraightCrop::memory_bytes(vision::kRollScratchSize);
}

void PlateCutter::begin_pass() {
  plates_.clear();
  pixels_.clear();
}

bool PlateCutter::add(const PlateOutline& plate, vision::Size picture) {
  if (plates_.size() == kMostPlates) return false;
  vision::Patch& patch = patches_[plates_.size()];
  const std::size_t bytes = patch.aim(surroundings_of(plate, style_), picture);
  if (bytes > pixels_.capacity() - pixels_.size()) return false;
  pixels_.resize(pixels_.size() + bytes);
  patch.keep_in(std::span(pixels_).last(bytes));
  plates_.push_back(plate);
  return true;
}

void PlateCutter::cut(RowSource& picture) { vision::cut_patches(picture, std::span(patches_).first(plates_.size())); }

vision::Quad PlateCutter::corners(std::size_t index) {
  THIMBLE_CHECK(index < plates_.size());
  const auto& [box, stated] = plates_[index];
  if (stated) return *stated;
  // Other people's readers learnt from slices of whole pixels.
  const vision::Box slice{std::floor(box.x1), std::floor(box.y1), std::floor(box.x2), std::floor(box.y2)};
  return vision::estimate_corners(patches_[index], slice, crop_);
}

PixelView PlateCutter::crop(std::size_t index, const vision::Quad& corners) {
  THIMBLE_CHECK(index < plates_.size());
  crop_.draw(patches_[index], corners, style_.margin, style_.size);
  if (style_.stretches_levels) crop_.stretch_levels();
  return crop_.view();
}

}  // namespace thimble::tasks
