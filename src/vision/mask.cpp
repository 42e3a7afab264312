#include "vision/mask.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace thimble::vision {
namespace {

float mix(float first, float second, float share) { return first * (1 - share) + second * share; }

int pixel_from(double position, int side) { return static_cast<int>(std::clamp(std::ceil(position), 0.0, 1.0 * side)); }

// Joins spans that touch.
template <class Position>
class Joiner {
 public:
  explicit Joiner(FunctionRef<void(Position, Position)> take) : take_(take) {}

  void add(Position begin, Position end) {
    if (begin == end) return;
    if (begin != end_) {
      finish();
      begin_ = begin;
    }
    end_ = end;
  }
  void finish() {
    if (begin_ != end_) take_(std::exchange(begin_, end_), end_);
  }

 private:
  FunctionRef<void(Position, Position)> take_;
  Position begin_ = 0;
  Position end_ = 0;
};

}  // namespace

MaskMaker::Axis::Axis(int source, int resized, int padding, int target, int sample_count, std::ptrdiff_t step,
                      float from, float to)
    : scale(1.0 * resized / source * sample_count / target),
      offset(scale / 2 + 1.0 * padding * sample_count / target - 0.5),
      samples(sample_count),
      stride(step),
      begin(pixel_from(from, source)),
      end(std::max(begin, pixel_from(to, source))) {}

MaskMaker::Axis::Place MaskMaker::Axis::place_of(int pixel) const {
  const double position = std::clamp(pixel * scale + offset, 0.0, samples - 1.0);
  const auto sample = static_cast<int>(position);
  return {sample, std::min(sample + 1, samples - 1), static_cast<float>(position - sample)};
}

// The first of the box's pixels whose place is at that sample or beyond.
int MaskMaker::Axis::first_pixel_from(int sample) const {
  if (sample >= samples) return end;
  int pixel = std::max(begin, pixel_from((sample - offset) / scale - 1, end));
  while (pixel < end && place_of(pixel).sample < sample) ++pixel;
  return pixel;
}

MaskMaker::MaskMaker(const Prototypes& prototypes, std::span<const float> coefficients, const Letterbox& letterbox,
                     const Box& box, std::vector<float>& scratch)
    : prototypes_(prototypes),
      coefficients_(coefficients),
      source_(letterbox.source),
      x_(source_.width, letterbox.resized.width, letterbox.left, letterbox.target.width, prototypes.size.width, 1,
         box.x1, box.x2),
      y_(source_.height, letterbox.resized.height, letterbox.top, letterbox.target.height, prototypes.size.height,
         prototypes.size.width, box.y1, box.y2),
      scratch_(scratch) {
  scratch.resize(std::size_t{2} * std::max(x_.samples, y_.samples));
}

float MaskMaker::sum_at(std::ptrdiff_t offset) const {
  const std::ptrdiff_t plane = std::ptrdiff_t{x_.samples} * y_.samples;
  float sum = 0;
  for (const float coefficient : coefficients_) {
    sum += coefficient * prototypes_.planes[offset];
    offset += plane;
  }
  return sum;
}

// Indexed by the sample along the line, of which only those under the box are filled in.
const float* MaskMaker::sums_along(const Axis& along, const Axis& across, int sample) {
  if (std::exchange(held_along_, &along) != &along) std::ranges::fill(held_, -1);
  float* sums = scratch_.data() + sample % 2 * along.samples;
  if (std::exchange(held_[sample % 2], sample) == sample) return sums;
  const int last = along.place_of(along.end - 1).next;
  for (int i = along.place_of(along.begin).sample; i <= last; ++i)
    sums[i] = sum_at(sample * across.stride + i * along.stride);
  return sums;
}

void MaskMaker::scan(const Axis& along, const Axis& across, int line, TakeSpan take) {
  if (line < across.begin || line >= across.end || along.begin == along.end) return;
  const Axis::Place place = across.place_of(line);
  const float* before = sums_along(along, across, place.sample);
  const float* after = sums_along(along, across, place.next);
  Joiner<int> inside(take);
  for (int pixel = along.begin; pixel < along.end;) {
    const Axis::Place start = along.place_of(pixel);
    const int stop = along.first_pixel_from(start.sample + 1);
    const float first = mix(before[start.sample], after[start.sample], place.share);
    const float second = mix(before[start.next], after[start.next], place.share);
    if (first > 0 && second > 0) {
      inside.add(pixel, stop);
    } else if (first > 0 || second > 0) {
      for (; pixel < stop; ++pixel) {
        if (mix(first, second, along.place_of(pixel).share) > 0) inside.add(pixel, pixel + 1);
      }
    }
    pixel = stop;
  }
  inside.finish();
}

// It mixes in the same order as the scan of a column, so the two agree on every pixel.
bool MaskMaker::contains(int x, int y) const {
  if (x < x_.begin || x >= x_.end || y < y_.begin || y >= y_.end) return false;
  const Axis::Place column = x_.place_of(x);
  const Axis::Place row = y_.place_of(y);
  const auto in_row = [&](int sample) {
    return mix(sum_at(sample * y_.stride + column.sample), sum_at(sample * y_.stride + column.next), column.share);
  };
  return mix(in_row(row.sample), in_row(row.next), row.share) > 0;
}

void MaskMaker::scan_row(int y, TakeSpan take) { scan(x_, y_, y, take); }

void MaskMaker::list_runs(FunctionRef<void(std::uint32_t)> take) {
  std::int64_t listed = 0;
  const auto take_run = [&](std::int64_t begin, std::int64_t end) {
    take(static_cast<std::uint32_t>(begin - std::exchange(listed, end)));
    take(static_cast<std::uint32_t>(end - begin));
  };
  Joiner<std::int64_t> inside(take_run);
  for (int x = x_.begin; x < x_.end; ++x) {
    const std::int64_t top = std::int64_t{x} * source_.height;
    scan(y_, x_, x, [&](int begin, int end) { inside.add(top + begin, top + end); });
  }
  inside.finish();
  const std::int64_t pixels = std::int64_t{source_.width} * source_.height;
  if (listed < pixels) take(static_cast<std::uint32_t>(pixels - listed));
}

// Follows the boundary that runs along the top of pixel (x, y), with the mask on its left, and gives each corner. It
// gives up, and returns false, on coming to the top of an earlier pixel, from which this boundary is followed instead.
bool MaskMaker::walk_around(int x, int y, FunctionRef<void(Point)> take) const {
  int at_x = x;  // A corner of pixels, which was reached by a step of (dx, dy).
  int at_y = y;
  int dx = -1;
  int dy = 0;
  while (true) {
    const bool has_left = contains(at_x + (dx + dy - 1) / 2, at_y + (dy - dx - 1) / 2);
    const bool has_right = contains(at_x + (dx - dy - 1) / 2, at_y + (dy + dx - 1) / 2);
    if (!has_left || has_right) {
      take({static_cast<float>(at_x), static_cast<float>(at_y)});
      const int sign = has_left ? -1 : 1;
      dx = sign * std::exchange(dy, -sign * dx);
    }
    at_x += dx;
    at_y += dy;
    if (dx == -1 && std::pair(at_x, at_y) <= std::pair(x, y)) return at_x == x && at_y == y;
  }
}

void MaskMaker::trace_outline(FunctionRef<void(Point)> take) {
  std::optional<Point> hub;  // The first corner of all, to which the line returns after each further boundary.
  for (int x = x_.begin; x < x_.end; ++x) {
    scan(y_, x_, x, [&](int y, int /*end*/) {
      if (!contains(x, y) || contains(x, y - 1) || !walk_around(x, y, [](Point /*corner*/) {})) return;
      std::optional<Point> first;
      walk_around(x, y, [&](Point corner) {
        take(corner);
        if (!first) first = corner;
      });
      take(first.value());
      if (hub) take(*hub);
      if (!hub) hub = first;
    });
  }
}

}  // namespace thimble::vision
