// Labelled boxes and their shapes, drawn on a picture's rows as they pass from its decoder to an encoder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/pages.h"
#include "base/row_source.h"
#include "media/picture.h"
#include "vision/shapes.h"

namespace thimble::media {

struct Annotation {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
  int class_index = 0;  // Chooses the colour, and stands in for a label that the font cannot draw.
  std::string label;
  float score = 0;
  std::int64_t track = -1;  // If it has an id, that is in the caption and chooses the colour.
  const vision::Shapes* shapes = nullptr;
  std::size_t object = 0;  // Its place among those.
};

// Earlier annotations are drawn over later ones, all boxes over all masks, and all captions over those.
class AnnotatedRows final : public RowSource {
 public:
  AnnotatedRows(RowSource& source, std::span<const Annotation> annotations);

  static std::size_t memory_bytes(int width, std::size_t annotations);

  int width() const override { return source_.width(); }
  int height() const override { return source_.height(); }
  const std::uint8_t* row(int y) override;

 private:
  struct Colour {
    std::uint8_t rgb[3];
  };

  struct Rectangle {
    int left, top, right, bottom;  // Half-open.
  };

  struct Mark {
    Rectangle box;
    Rectangle tag;  // Behind the caption.
    Colour colour;
    std::string caption;
    const vision::Shapes* shapes;
    std::size_t object;

    bool has(vision::Shapes::Kind kind) const { return shapes != nullptr && shapes->kind() == kind; }
  };

  static Colour class_colour(int class_index);
  Mark lay_out(const Annotation& annotation) const;
  void draw_box(const Mark& mark, int y);
  void draw_mask(const Mark& mark, int y);
  void draw_key_points(const Mark& mark, int y);
  void draw_line(Point from, Point to, float radius, Colour colour, int y);
  void draw_caption(const Mark& mark, int y);
  void fill(int begin, int end, Colour colour);

  RowSource& source_;
  int scale_;  // Picture pixels for each of the font's.
  std::vector<Mark> marks_;
  Pages row_;
};

// Decodes `picture` again and writes it upright, in its own format.
void save_annotated(const Picture& picture, std::span<const Annotation> annotations, const std::string& path);

// The most that save_annotated() adds to the resident set, code aside.
std::size_t saving_bytes(const Picture& picture, std::size_t annotations);

}  // namespace thimble::media
