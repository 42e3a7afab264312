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
constexpr int kMargin = 2;  // Around a caption, in the font's pixels.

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
  return format("{} {:.2f}", label.substr(0, kMaxLabelCharacters), annotation.score);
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

// Steps of the golden angle round the colour wheel keep neighbouring classes apart. All are light enough for black
// text.
AnnotatedRows::Colour AnnotatedRows::class_colour(int class_index) {
  const int hue = static_cast<int>((static_cast<unsigned>(class_index) % 360 * 137 + 45) % 360);
  const auto channel = [hue](int centre) {
    const int distance = 180 - std::abs(std::abs(hue - centre) - 180);
    return static_cast<std::uint8_t>(255 - std::clamp(distance - 60, 0, 60) * 3);
  };
  return {{channel(0), channel(120), channel(240)}};
}

AnnotatedRows::Mark AnnotatedRows::lay_out(const Annotation& annotation) const {
  Mark mark{.box = {to_pixel(annotation.x1, width()), to_pixel(annotation.y1, height()),
                    to_pixel(annotation.x2, width()), to_pixel(annotation.y2, height())},
            .colour = class_colour(annotation.class_index),
            .caption = make_caption(annotation)};
  const int tag_width = (static_cast<int>(mark.caption.size()) * kCellWidth - 1 + 2 * kMargin) * scale_;
  const int tag_height = (kCellHeight - 1 + 2 * kMargin) * scale_;
  // Above the box if there is room, and otherwise inside it.
  const int left = std::max(0, std::min(mark.box.left, width() - tag_width));
  const int top = mark.box.top >= tag_height ? mark.box.top - tag_height : mark.box.top;
  mark.tag = {left, top, left + tag_width, top + tag_height};
  return mark;
}

const std::uint8_t* AnnotatedRows::row(int y) {
  std::memcpy(row_.data(), source_.row(y), row_.size());
  for (const Mark& mark : marks_) draw_box(mark, y);
  for (const Mark& mark : marks_) draw_caption(mark, y);
  return row_.as<std::uint8_t>();
}

void AnnotatedRows::draw_box(const Mark& mark, int y) {
  const Rectangle& box = mark.box;
  if (y < box.top || y >= box.bottom) return;
  const int line = scale_ + 1;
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
  write_picture(annotated, picture.format(), path);
}

std::size_t saving_bytes(const Picture& picture, std::size_t annotations) {
  const int width = picture.size().width;
  return picture.full_decoding_bytes() + AnnotatedRows::memory_bytes(width, annotations) +
         writing_bytes(picture.format(), width);
}

}  // namespace thimble::media
