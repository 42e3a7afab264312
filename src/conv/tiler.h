// Points tiles of output pixels at their inputs. With channels innermost, the inputs under one kernel row are
// consecutive. MEC copies those runs into a matrix; this only points at them, and at a run of padding for whatever lies
// outside the image. Tiles of pixels straddle rows.
//
// A window that hangs over the left or right edge needs a run for each tap. Where pixels have few channels, so many
// short runs would cost more than their products, and that window's rows are copied, with their padding, instead.
//
// It counts in words of four bytes, and so serves rows of any type: a word is a float, two halves or four bytes.
#pragma once

#include <span>
#include <vector>

#include "conv/problem.h"
#include "conv/workers.h"
#include "kernels/kernel_set.h"

namespace thimble::conv {

// The words that hold some of a segment's channels, and where a pixel's first is. A narrow segment starts on a word.
inline int words_of(const Segment& segment, int channels) {
  return static_cast<int>(divide_up<std::ptrdiff_t>(channels * segment.element.bytes(), sizeof(float)));
}

inline const float* words_at(const Segment& segment, RowTable table, Cursor at) {
  return reinterpret_cast<const float*>(segment.bytes_at(table, at));
}

class Tiler {
 public:
  struct Tables {
    kernels::Tile* tiles;
    const float** inputs;
    float** outputs;
    std::ptrdiff_t* advances;
    float* edges;
  };

  // Keeps a reference to `problem`. Its input's segments are all of one element, and all but the last are whole words.
  // So is each group, and with groups the input is strided.
  Tiler(const Problem& problem, int tile_pixels);

  // What the tables take for each tile.
  std::size_t pointer_bytes() const { return sizeof(float*) * tile_pixels_ * most_runs(); }
  Tables carve(Carver& carver, int tiles) const;

  // Describes `pixels` pixels from `start` on. Their outputs go to consecutive pixels of `staging` if it has data, and
  // otherwise to the problem's own, which are then floats.
  std::span<const kernels::Tile> point(RowTable table, Cursor start, int pixels, int group, kernels::Target staging,
                                       Tables tables) const;

 private:
  int add_tile(RowTable table, Cursor& at, int pixels, int group, kernels::Target staging, Tables& tables) const;
  std::size_t most_runs() const { return copies_edges_ ? row_runs_.size() : tap_runs_.size(); }
  void point_at_rows(RowTable table, Cursor at, int pixels, const float** inputs, float*& edges) const;
  const float* copy_edge(const float* row, int left, float*& edges) const;
  void point_at_taps(RowTable table, Cursor at, int pixels, int group, const float** inputs) const;

  const Problem& problem_;
  const int tile_pixels_;
  const int group_words_;      // Of one pixel.
  std::vector<int> tap_runs_;  // A run for each tap and segment.
  std::vector<int> row_runs_;  // A run for each kernel row; empty if its taps are not consecutive.
  std::vector<float> padding_;
  Rows inside_;                // The output columns whose windows lie inside the image.
  bool copies_edges_ = false;  // Whether the others' are copied, so that every tile has a run for each kernel row.
  bool tiles_repeat_ = true;   // Whether each tile's pointers are the last one's, moved along.
};

}  // namespace thimble::conv
