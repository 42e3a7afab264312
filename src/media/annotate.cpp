#include "media/annotate.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

#include "base/format.h"
#include "base/paths.h"
#include "media/font.h"
#include "media/picture_writer.h"

namespace thimble::media {
namespace {

constexpr std::size_t kMaxLabelCharacters = 40;
constexpr int kMargin = 2;                // Around a caption, in the font's pixels.
constexpr float kLeastDrawnScore = 0.5F;  // Of a key point.
// The limbs between COCO's 17 key points: the face, the arms, the trunk and the legs.
constexpr int kCocoPoints = 17;
constexpr std::uint8_t kCocoLimbs[][2] = {{0, 1}, {0, 2},  {1, 3},  {2, 4},   {5, 7},   {7, 9},   {6, 8},   {8, 10},
                                          {5, 6}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

// Captions keep their size on the screen when the picture is scaled to fit it.
int font_scale(int width, int height) {
  constexpr double kSidePerFontPixel = 420;
  return std::max(1, static_cast<int>(std::lround(std::sqrt(1.0 * width * height) / kSidePerFontPixel)));
}

int to_pixel(float position, int side) {
  return position > 0 ? static_cast<int>(std::lround(std::min(position, static_cast<float>(side)))) : 0;
}

std::string make_caption(const Annotation& annotation) {
  const std::string label = drawable_text(annotation.label).value_or(format("class {}", annotation.class_index));
  const std::string id = annotation.track >= 0 ? format(" #{}", annotation.track) : "";
  return format("{}{} {:.2f}", label.substr(0, kMaxLabelCharacters), id, annotation.score);
}

}  // namespace

AnnotatedRows::AnnotatedRows(RowSource& source, std::span<const Annotation> annotations)
    : source_(source), scale_(font_scale(width(), height())), row_(3 * static_cast<std::size_t>(width())) {
  marks_.reserve(annotations.size());
  for (const Annotation& annotation : annotations | std::views::reverse) marks_.push_back(lay_out(annotation));
}

std::size_t AnnotatedRows::memory_bytes(int width, std::size_t annotations) {
  return round_to_pages(3 * static_cast<std::size_t>(width)) + annotations * (sizeof(Mark) + 2 * kMaxLabelCharacters);
}

// Steps of the golden angle round the colour wheel keep neighbouring classes apart. No channel falls below 120, so
// black text has a contrast of at least 5.8 on each.
AnnotatedRows::Colour AnnotatedRows::class_colour(int class_index) {
  const int hue = static_cast<int>((static_cast<unsigned>(class_index) % 360 * 137 + 45) % 360);
  const auto channel = [hue](int centre) {
    const int distance = 180 - std::abs(std::abs(hue - centre) - 180);
    return static_cast<std::uint8_t>(255 - std::clamp(distance - 60, 0, 60) * 9 / 4);
  };
  return {{channel(0), channel(120), channel(240)}};
}

AnnotatedRows::Mark AnnotatedRows::lay_out(const Annotation& annotation) const {
  Mark mark{
      .box = {to_pixel(annotation.x1, width()), to_pixel(annotation.y1, height()), to_pixel(annotation.x2, width()),
              to_pixel(annotation.y2, height())},
      .colour = class_colour(annotation.track >= 0 ? static_cast<int>(annotation.track % 360) : annotation.class_index),
      .caption = make_caption(annotation),
      .shapes = annotation.shapes,
      .object = annotation.object};
  const int tag_width = (static_cast<int>(mark.caption.size()) * kCellWidth - 1 + 2 * kMargin) * scale_;
  const int tag_height = (kCellHeight - 1 + 2 * kMargin) * scale_;
  // Above the box if there is room, and otherwise inside it.
  const int left = std::max(0, std::min(mark.box.left, width() - tag_width));
  const int top = mark.box.top >= tag_height ? mark.box.top - tag_height
                                             : std::max(0, std::min(mark.box.top, height() - tag_height));
  mark.tag = {left, top, left + tag_width, top + tag_height};
  return mark;
}

const std::uint8_t* AnnotatedRows::row(int y) {
  std::memcpy(row_.data(), source_.row(y), row_.size());
  for (const Mark& mark : marks_) draw_mask(mark, y);
  for (const Mark& mark : marks_) draw_box(mark, y);
  for (const Mark& mark : marks_) draw_key_points(mark, y);
  for (const Mark& mark : marks_) draw_caption(mark, y);
  return row_.as<std::uint8_t>();
}

void AnnotatedRows::draw_mask(const Mark& mark, int y) {
  if (!mark.has(vision::Shapes::Kind::mask) || y < mark.box.top - 1 || y > mark.box.bottom) return;
  mark.shapes->scan_mask_row(mark.object, y, [&](int begin, int end) {
    auto* samples = row_.as<std::uint8_t>();
    for (int i = 3 * begin; i < 3 * std::min(end, width()); ++i)
      samples[i] = static_cast<std::uint8_t>((samples[i] + mark.colour.rgb[i % 3]) / 2);
  });
}

// The part of the line within `radius` of this row, widened by as much.
void AnnotatedRows::draw_line(Point from, Point to, float radius, Colour colour, int y) {
  if (from.y > to.y) std::swap(from, to);
  const float top = std::max(from.y, static_cast<float>(y) + 0.5F - radius);
  const float bottom = std::min(to.y, static_cast<float>(y) + 0.5F + radius);
  if (!(top <= bottom)) return;
  const float rise = to.y - from.y;
  const float first = rise > 0 ? std::lerp(from.x, to.x, (top - from.y) / rise) : from.x;
  const float second = rise > 0 ? std::lerp(from.x, to.x, (bottom - from.y) / rise) : to.x;
  fill(to_pixel(std::min(first, second) - radius, width()), to_pixel(std::max(first, second) + radius, width()),
       colour);
}

void AnnotatedRows::draw_key_points(const Mark& mark, int y) {
  if (!mark.has(vision::Shapes::Kind::key_points)) return;
  const auto radius = static_cast<float>(scale_ + 1) / 2;
  const auto join = [&](int first, int second, float thickness, Colour colour) {
    const KeyPoint from = mark.shapes->key_point(mark.object, first);
    const KeyPoint to = mark.shapes->key_point(mark.object, second);
    if (std::min(from.score, to.score) >= kLeastDrawnScore)
      draw_line({from.x, from.y}, {to.x, to.y}, thickness, colour, y);
  };
  const int count = mark.shapes->key_point_count();
  if (count == kCocoPoints) {
    for (const auto& [first, second] : kCocoLimbs) join(first, second, radius, mark.colour);
  }
  for (int point = 0; point < count; ++point) join(point, point, 2 * radius, {{255, 255, 255}});
}

void AnnotatedRows::draw_box(const Mark& mark, int y) {
  const Rectangle& box = mark.box;
  const int line = scale_ + 1;
  if (mark.has(vision::Shapes::Kind::angle)) {
    if (y < box.top - line || y >= box.bottom + line) return;
    const std::array<Point, 4> corners = mark.shapes->corners(mark.object);
    for (std::size_t i = 0; i < corners.size(); ++i)
      draw_line(corners[i], corners[(i + 1) % corners.size()], static_cast<float>(line) / 2, mark.colour, y);
    return;
  }
  if (y < box.top || y >= box.bottom) return;
  if (y < box.top + line || y >= box.bottom - line) {
    fill(box.left, box.right, mark.colour);
  } else {
    fill(box.left, std::min(box.left + line, box.right), mark.colour);
    fill(std::max(box.right - line, box.left), box.right, mark.colour);
  }
}

void AnnotatedRows::draw_caption(const Mark& mark, int y) {
  if (y < mark.tag.top || y >= mark.tag.bottom) return;
  fill(mark.tag.left, mark.tag.right, mark.colour);
  const int font_y = (y - mark.tag.top) / scale_ - kMargin;
  if (font_y < 0 || font_y >= kCellHeight) return;
  int x = mark.tag.left + kMargin * scale_;
  for (const char character : mark.caption) {
    for (int font_x = 0; font_x < kCellWidth; ++font_x, x += scale_) {
      if (is_inked(character, font_x, font_y)) fill(x, x + scale_, Colour{});
    }
  }
}

void AnnotatedRows::fill(int begin, int end, Colour colour) {
  end = std::min(end, width());
  for (int x = begin; x < end; ++x) std::memcpy(row_.data() + 3 * x, colour.rgb, 3);
}

void save_annotated(const Picture& picture, std::span<const Annotation> annotations, const std::string& path) {
  // Beside the result there is room for a picture, while /tmp is often in memory.
  const std::string folder = path.substr(0, path.size() - file_name(path).size()) + ".";
  const std::unique_ptr<RowSource> rows = picture.full_rows(folder);
  AnnotatedRows annotated(*rows, annotations);
  write_picture(annotated, picture.saved_format(), path);
}

std::size_t saving_bytes(const Picture& picture, std::size_t annotations) {
  const int width = picture.size().width;
  return picture.full_decoding_bytes() + AnnotatedRows::memory_bytes(width, annotations) +
         writing_bytes(picture.saved_format(), width);
}

}  // namespace thimble::media
