#include "media/turned_letterbox.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/pages.h"
#include "vision/letterbox_rows.h"
#include "vision/resize.h"

namespace thimble::media {
namespace {

using vision::Tap;

// The stored pixels that one tap reads from a row.
struct PixelPair {
  std::uint8_t first[3];
  std::uint8_t second[3];
};

std::size_t covered_bytes(const vision::Covered& covered) {
  return 3 * static_cast<std::size_t>(covered.width) * covered.height;
}

std::vector<Tap> make_taps(Tap (*tap_at)(int, int, int), int first, int count, int source, int resized) {
  std::vector<Tap> taps(count);
  for (int i = 0; i < count; ++i) taps[i] = tap_at(first + i, source, resized);
  return taps;
}

void reverse_positions(std::vector<Tap>& taps, int side) {
  for (Tap& tap : taps) {
    tap.first = side - 1 - tap.first;
    tap.second = side - 1 - tap.second;
  }
}

// What the taps along a row need of the two latest stored rows.
class SampledRows {
 public:
  SampledRows(RowSource& stored, const std::vector<Tap>& taps) : stored_(stored), taps_(taps) {
    for (std::vector<PixelPair>& pairs : pairs_) pairs.resize(taps.size());
  }

  const PixelPair* row(int y) {
    std::vector<PixelPair>& pairs = pairs_[y % 2];
    if (held_[y % 2] == y) return pairs.data();
    const std::uint8_t* pixels = stored_.row(y);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      std::memcpy(pairs[i].first, pixels + 3 * taps_[i].first, 3);
      std::memcpy(pairs[i].second, pixels + 3 * taps_[i].second, 3);
    }
    held_[y % 2] = y;
    return pairs.data();
  }

 private:
  RowSource& stored_;
  const std::vector<Tap>& taps_;
  std::vector<PixelPair> pairs_[2];
  int held_[2] = {-1, -1};
};

// `a` and `b` are from the stored rows of `between`; `along` chose the pixels within each.
void blend_pixel(const PixelPair& a, const PixelPair& b, const Tap& along, const Tap& between, bool transposes,
                 std::uint8_t* out) {
  using vision::blend_across;
  using vision::blend_down;
  for (int c = 0; c < 3; ++c) {
    out[c] = transposes ? blend_down(blend_across(a.first[c], b.first[c], between),
                                     blend_across(a.second[c], b.second[c], between), along)
                        : blend_down(blend_across(a.first[c], a.second[c], along),
                                     blend_across(b.first[c], b.second[c], along), between);
  }
}

class TurnedLetterbox final : public RowSource {
 public:
  explicit TurnedLetterbox(const vision::Letterbox& box)
      : box_(box),
        covered_(vision::covered_area(box)),
        pixels_(covered_bytes(covered_)),
        row_(3 * static_cast<std::size_t>(box.target.width)) {}

  void sample(RowSource& stored, Orientation orientation);

  int width() const override { return box_.target.width; }
  int height() const override { return box_.target.height; }

  const std::uint8_t* row(int y) override {
    std::fill(row_.begin(), row_.end(), box_.fill);
    if (y >= covered_.top && y < covered_.top + covered_.height) {
      std::copy_n(pixel(0, y - covered_.top), 3 * covered_.width, &row_[3 * covered_.left]);
    }
    return row_.data();
  }

 private:
  std::uint8_t* pixel(std::size_t x, std::size_t y) {
    return pixels_.as<std::uint8_t>() + 3 * (y * covered_.width + x);
  }

  vision::Letterbox box_;
  vision::Covered covered_;
  Pages pixels_;
  std::vector<std::uint8_t> row_;
};

void TurnedLetterbox::sample(RowSource& stored, Orientation orientation) {
  std::vector<Tap> along =
      make_taps(vision::column_tap, covered_.left - box_.left, covered_.width, box_.source.width, box_.resized.width);
  std::vector<Tap> between =
      make_taps(vision::row_tap, covered_.top - box_.top, covered_.height, box_.source.height, box_.resized.height);
  if (orientation.transposes) along.swap(between);
  if (orientation.reverses_columns) reverse_positions(along, stored.width());
  if (orientation.reverses_rows) reverse_positions(between, stored.height());

  SampledRows rows(stored, along);
  for (std::size_t step = 0; step < between.size(); ++step) {
    const std::size_t line = orientation.reverses_rows ? between.size() - 1 - step : step;
    const Tap tap = between[line];
    rows.row(std::min(tap.first, tap.second));  // The decoder cannot go back.
    const PixelPair* a = rows.row(tap.first);
    const PixelPair* b = rows.row(tap.second);
    for (std::size_t i = 0; i < along.size(); ++i) {
      blend_pixel(a[i], b[i], along[i], tap, orientation.transposes,
                  orientation.transposes ? pixel(line, i) : pixel(i, line));
    }
  }
  stored.row(stored.height() - 1);  // Some damage only shows at the end.
}

}  // namespace

std::unique_ptr<RowSource> letterbox_turned(RowSource& stored, Orientation orientation, const vision::Letterbox& box) {
  auto rows = std::make_unique<TurnedLetterbox>(box);
  rows->sample(stored, orientation);
  return rows;
}

std::size_t turned_letterbox_bytes(const vision::Letterbox& box) {
  const auto side = static_cast<std::size_t>(std::max(box.target.width, box.target.height));
  return round_to_pages(covered_bytes(vision::covered_area(box))) +
         side * (2 * sizeof(Tap) + 2 * sizeof(PixelPair) + 3);
}

}  // namespace thimble::media
