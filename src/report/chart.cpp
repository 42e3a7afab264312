#include "report/chart.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/format.h"
#include "report/html.h"

namespace thimble::report {
namespace {

// In pixels of the drawing, which the page scales to its width.
constexpr double kWidth = 1100;
constexpr double kLeft = 56;
constexpr double kRight = kWidth - 16;
constexpr double kTop = 30;
constexpr double kBelowPlot = 44;
constexpr double kHair = 0.5;

double fraction_along(const Axis& axis, double value) {
  return axis.high == axis.low ? 0.5 : (value - axis.low) / (axis.high - axis.low);
}

// Round values, 1, 2 or 5 times a power of ten apart, and at most `most` intervals between them.
std::vector<double> ticks_of(const Axis& axis, double most) {
  const auto [low, high] = std::minmax(axis.low, axis.high);
  if (!(high > low) || !std::isfinite(high - low)) return {};
  const double least_step = (high - low) / most;
  const double power = std::pow(10.0, std::floor(std::log10(least_step)));
  const double step = power * (least_step <= power       ? 1
                               : least_step <= 2 * power ? 2
                               : least_step <= 5 * power ? 5
                                                         : 10);
  std::vector<double> ticks;
  for (int i = 0; i <= most; ++i) {
    const double tick = (std::ceil(low / step) + i) * step;
    if (tick <= high) ticks.push_back(tick);
  }
  return ticks;
}

std::string text_at(Point pixel, std::string_view anchor, std::string_view text, std::string_view style = "") {
  return format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" class=\"{}\">{}</text>\n", pixel.x, pixel.y, anchor,
                style, escape_html(text));
}

}  // namespace

Chart::Chart(std::string_view description, Axis x, Axis y, int height_pixels)
    : x_(std::move(x)),
      y_(std::move(y)),
      bottom_(height_pixels - kBelowPlot),
      markup_(
          format("<div class=\"scroll\"><svg class=\"chart\" viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{}\">\n",
                 kWidth, height_pixels, escape_html(description))) {
  draw_axes();
}

Point Chart::to_pixels(Point point) const {
  return {kLeft + fraction_along(x_, point.x) * (kRight - kLeft),
          bottom_ - fraction_along(y_, point.y) * (bottom_ - kTop)};
}

void Chart::draw_axes() {
  std::string grid = format("M{} {}H{}", kLeft, bottom_, kRight);
  for (const double tick : ticks_of(y_, 6)) {
    const double y = to_pixels({0, tick}).y;
    grid += format("M{} {:.1f}H{}", kLeft, y, kRight);
    markup_ += text_at({kLeft - 8, y + 4}, "end", format("{:g}", tick));
  }
  for (const double tick : ticks_of(x_, 12)) {
    const double x = to_pixels({tick, 0}).x;
    grid += format("M{:.1f} {}v5", x, bottom_);
    markup_ += text_at({x, bottom_ + 19}, "middle", format("{:g}", tick));
  }
  markup_ += format("<path d=\"{}\" stroke=\"var(--line)\"/>\n", grid);
  markup_ += text_at({0, 14}, "start", y_.title) + text_at({(kLeft + kRight) / 2, bottom_ + 38}, "middle", x_.title);
}

std::string Chart::path_through(std::span<const Point> points) const {
  std::string path;
  for (const Point point : points) {
    const Point pixel = to_pixels(point);
    path += format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', pixel.x, pixel.y);
  }
  return path;
}

void Chart::add_line(std::span<const Point> points, std::string_view colour) {
  markup_ +=
      format("<path d=\"{}\" fill=\"none\" stroke=\"var(--{})\" stroke-width=\"2\"/>\n", path_through(points), colour);
}

void Chart::add_area(std::span<const Point> points, std::string_view colour) {
  if (points.empty()) return;
  markup_ += format("<path d=\"{}V{}H{:.1f}Z\" fill=\"var(--{})\" fill-opacity=\".75\"/>\n", path_through(points),
                    bottom_, to_pixels(points.front()).x, colour);
}

void Chart::add_boxes(std::span<const Point> corners, std::string_view colour) {
  std::string path;
  for (std::size_t i = 0; i + 1 < corners.size(); i += 2) {
    const Point a = to_pixels(corners[i]);
    const Point b = to_pixels(corners[i + 1]);
    path += format("M{0:.1f} {1:.1f}h{2:.1f}v{3:.1f}h-{2:.1f}Z", std::min(a.x, b.x), std::min(a.y, b.y),
                   std::max(std::abs(a.x - b.x), kHair), std::max(std::abs(a.y - b.y), kHair));
  }
  markup_ += format("<path d=\"{}\" fill=\"var(--{})\"/>\n", path, colour);
}

void Chart::add_level(double y, std::string_view label) {
  const double pixel = to_pixels({0, y}).y;
  markup_ +=
      format("<path d=\"M{} {:.1f}H{}\" stroke=\"var(--muted)\" stroke-dasharray=\"5 4\"/>\n", kLeft, pixel, kRight);
  markup_ += text_at({kLeft + 4, pixel - 7}, "start", label, "label");
}

void Chart::add_marker(Point point, std::string_view label, std::string_view colour) {
  const Point pixel = to_pixels(point);
  markup_ += format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"5\" fill=\"var(--{})\" stroke=\"var(--page)\"/>\n",
                    pixel.x, pixel.y, colour);
  const bool near_right_edge = pixel.x > 0.8 * kRight;
  markup_ +=
      text_at({pixel.x + (near_right_edge ? -8 : 8), pixel.y - 8}, near_right_edge ? "end" : "start", label, "label");
}

void Chart::add_tooltip(double left, double right, std::string_view text) {
  const double x = to_pixels({left, 0}).x;
  markup_ +=
      format("<rect class=\"tip\" x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"{}\"><title>{}</title></rect>\n", x,
             kTop, to_pixels({right, 0}).x - x, bottom_ - kTop, escape_html(text));
}

std::string Chart::svg() const { return markup_ + "</svg></div>\n"; }

}  // namespace thimble::report
