// Greedy suppression that keeps just what vision::suppress() does. Sorted candidates go through it a tile at a time:
// all pairs of a tile are compared at once, and then one thread walks down the tile's bit masks.
#pragma once

#include "cuda/frames/candidates.h"

namespace thimble {
namespace cuda {

constexpr int kTileBoxes = 2048;
constexpr int kTileWords = kTileBoxes / 64;

struct Ranking {
  Box* candidates;  // Best first.
  std::int32_t* candidate_count;
  Box* survivors;
  std::int32_t* survivor_count;
  int most_survivors;
};

// An index for each of the first `size` sorted slots. Copies out their boxes and counts them.
struct RankCandidates {
  THIMBLE_ANYWHERE void operator()(int index) const {
    if (index == 0) *ranking.survivor_count = 0;
    if (keys[index] == 0) {
      if (index == 0) *ranking.candidate_count = 0;
      return;
    }
    if (index + 1 == size || keys[index + 1] == 0) *ranking.candidate_count = index + 1;
    Box box = boxes[slots[index] / rule.slots_each()];
    memcpy(&box.score, &keys[index], sizeof box.score);
    if (rule.every_class) box.class_index = slots[index] % rule.classes;
    ranking.candidates[index] = box;
  }

  Ranking ranking;
  ScoreRule rule;
  int size;
  const std::uint32_t* keys;
  const std::int32_t* slots;
  const Box* boxes;
};

struct Tile {
  // None once there are enough survivors, so the remaining launches end at once.
  THIMBLE_ANYWHERE int size() const {
    if (*ranking.survivor_count == ranking.most_survivors) return 0;
    return least(*ranking.candidate_count - first, int{kTileBoxes});
  }
  THIMBLE_ANYWHERE const Box& box(int index) const { return ranking.candidates[first + index]; }

  Ranking ranking;
  int first;
  std::uint64_t* masks;  // [box][word]: the boxes of the tile that it would suppress.
  std::uint8_t* beaten;  // [box]: whether a survivor of an earlier tile suppresses it.
};

// An index for each box of a tile and each word of its mask, and one more for each box to meet the survivors so far.
struct CompareTile {
  static constexpr int kIndices = kTileBoxes * (kTileWords + 1);

  THIMBLE_ANYWHERE void operator()(int index) const {
    const int own = index % kTileBoxes;
    const int word = index / kTileBoxes;
    const int size = tile.size();
    if (own >= size) return;
    const Box box = tile.box(own);
    if (word == kTileWords) {
      const int survivors = *tile.ranking.survivor_count;
      bool is_beaten = false;
      for (int i = 0; i < survivors && !is_beaten; ++i) is_beaten = suppresses(tile.ranking.survivors[i], box);
      tile.beaten[own] = is_beaten ? 1 : 0;
      return;
    }
    std::uint64_t mask = 0;
    for (int other = most(64 * word, own + 1); other < least(64 * word + 64, size); ++other) {
      if (suppresses(box, tile.box(other))) mask |= std::uint64_t{1} << (other % 64);
    }
    tile.masks[own * kTileWords + word] = mask;
  }

  // The same operations as the CPU's, in the same order. nvcc must not fuse them.
  THIMBLE_ANYWHERE bool suppresses(const Box& better, const Box& worse) const {
    if (!across_classes && better.class_index != worse.class_index) return false;
    const float width = least(better.x2, worse.x2) - most(better.x1, worse.x1);
    const float height = least(better.y2, worse.y2) - most(better.y1, worse.y1);
    if (width <= 0 || height <= 0) return false;
    const float shared = width * height;
    return least(shared / (area(better) + area(worse) - shared), 1.0F) > iou;
  }

  THIMBLE_ANYWHERE static float area(const Box& box) { return (box.x2 - box.x1) * (box.y2 - box.y1); }

  Tile tile;
  float iou;
  bool across_classes;
};

// A single index. Appends the tile's survivors to the list.
struct SweepTile {
  THIMBLE_ANYWHERE void operator()(int /*index*/) const {
    const int size = tile.size();
    if (size <= 0) return;
    int count = *tile.ranking.survivor_count;
    std::uint64_t suppressed[kTileWords] = {};
    for (int own = 0; own < size && count < tile.ranking.most_survivors; ++own) {
      if (((suppressed[own / 64] >> (own % 64)) & 1) != 0 || tile.beaten[own] != 0) continue;
      tile.ranking.survivors[count++] = tile.box(own);
      for (int word = own / 64; 64 * word < size; ++word) suppressed[word] |= tile.masks[own * kTileWords + word];
    }
    *tile.ranking.survivor_count = count;
  }

  Tile tile;
};

// An index for each possible survivor. Takes it from the network's pixels to the picture's.
struct MapToSource {
  THIMBLE_ANYWHERE void operator()(int index) const {
    if (index >= *count) return;
    Box& box = boxes[index];
    box.x1 = back(box.x1, letterbox.left, letterbox.scale_x, letterbox.source_width);
    box.x2 = back(box.x2, letterbox.left, letterbox.scale_x, letterbox.source_width);
    box.y1 = back(box.y1, letterbox.top, letterbox.scale_y, letterbox.source_height);
    box.y2 = back(box.y2, letterbox.top, letterbox.scale_y, letterbox.source_height);
  }

  THIMBLE_ANYWHERE static float back(double position, int border, double scale, double side) {
    return static_cast<float>(clamped((position - border) / scale, 0.0, side));
  }

  thimble_cuda_letterbox letterbox;
  Box* boxes;
  const std::int32_t* count;
};

}  // namespace cuda
}  // namespace thimble
