// Labelled boxes, drawn on a picture's rows as they pass from its decoder to an encoder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/pages.h"
#include "base/row_source.h"
#include "media/picture.h"

namespace thimble::media {

struct Annotation {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
  int class_index = 0;  // Chooses the colour, and stands in for a label that the font cannot draw.
  std::string label;
  float score = 0;
};

// Earlier annotations are drawn over later ones, and all captions over all boxes.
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
  };

  static Colour class_colour(int class_index);
  Mark lay_out(const Annotation& annotation) const;
  void draw_box(const Mark& mark, int y);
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
