// A chart as inline SVG, for an HtmlPage. It needs no script: tooltips are the browser's own.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace thimble::report {

struct Axis {
  std::string title;
  double low = 0;  // At the left, or the bottom. It may be the larger end.
  double high = 1;
};

struct Point {
  double x = 0;
  double y = 0;
};

// Coordinates are in the axes' units, colours are the names of the page's CSS variables, and text is escaped.
class Chart {
 public:
  // `description` is for screen readers.
  Chart(std::string_view description, Axis x, Axis y, int height_pixels);

  void add_line(std::span<const Point> points, std::string_view colour);
  // The line, filled down to the bottom.
  void add_area(std::span<const Point> points, std::string_view colour);
  // A rectangle for each two points, which are opposite corners. None is drawn thinner than a hair.
  void add_boxes(std::span<const Point> corners, std::string_view colour);
  // A dashed line across the chart.
  void add_level(double y, std::string_view label);
  void add_marker(Point point, std::string_view label, std::string_view colour);
  // Shown while the pointer is between `left` and `right`.
  void add_tooltip(double left, double right, std::string_view text);

  std::string svg() const;

 private:
  Point to_pixels(Point point) const;
  std::string path_through(std::span<const Point> points) const;
  void draw_axes();

  Axis x_;
  Axis y_;
  double bottom_;
  std::string markup_;
};

}  // namespace thimble::report
