// What the user has drawn on a camera's picture. Positions are fractions of its width and height, so they hold for each
// of its streams.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "thimble/shapes.h"

namespace thimble::watch {

struct Polygon {
  std::vector<Point> corners;

  // By the even-odd rule. The picture's own edges count as inside a polygon that reaches them.
  bool contains(Point point) const;
};

struct Zone {
  std::string name;
  Polygon area;
  std::optional<double> wait_seconds;  // Standing in it for so long is an event.
};

struct Line {
  std::string name;
  Point from;
  Point to;
};

// How an approaching vehicle moves in the picture.
enum class Approach { nearer, farther, up, down, left, right };
inline constexpr std::array<std::string_view, 6> kApproachNames{"nearer", "farther", "up", "down", "left", "right"};

struct Layout {
  std::vector<Zone> zones;
  std::vector<Line> lines;
  std::vector<Polygon> masks;  // Nothing in them is seen.
  Approach approach = Approach::nearer;

  bool is_masked(Point point) const;
  // Whether a change there can lead to an event.
  bool is_watched(Point point) const;
};

}  // namespace thimble::watch
