// COCO's mean average precision for boxes, by the rules of its own evaluation, so that figures can be compared.
//
// In each picture and class, the best 100 predictions pick in turn. Each takes the free true box that it overlaps most,
// if that is at least a threshold; a crowd takes any number of predictions, which then count as neither right nor
// wrong. That is done for ten thresholds from 0.5 to 0.95, and only the outcomes are kept. In the end a class's
// predictions from all pictures are ranked by score. Its average precision is the mean, over 101 levels of recall, of
// the best precision that is reached at that recall or a higher one.
//
// For example, with two true boxes and predictions that rank right, wrong, right: precision is 1 up to a recall of 0.5,
// and 2/3 from there to 1, so the average is (51 * 1 + 50 * 2/3) / 101 = 0.835.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "thimble/detection.h"
#include "vision/box.h"

namespace thimble::vision {

struct TrueBox {
  Box box;
  int class_index = 0;
  bool is_crowd = false;  // It covers many objects that are not labelled one by one.
  int shape = -1;         // Its place among its picture's labelled shapes, if it has one.

  bool operator==(const TrueBox&) const = default;
};

struct ClassPrecision {
  int class_index = 0;
  std::size_t instances = 0;  // Crowds aside.
  double at_half = 0;         // At an overlap of 0.5,
  double over_all = 0;        // and the mean over all ten thresholds.
};

class PrecisionTally {
 public:
  // The most that it holds after so many predictions.
  static std::size_t memory_bytes(std::size_t predictions);

  // `predictions` are best first. Among equal scores, earlier pictures rank first.
  void add_picture(std::span<const Detection> predictions, std::span<const TrueBox> truth);
  // The same by another measure than the boxes' overlap. It is asked about each prediction in turn.
  using Overlap = FunctionRef<double(std::size_t prediction, const TrueBox& truth)>;
  void add_picture(std::span<const Detection> predictions, std::span<const TrueBox> truth, Overlap overlap_of);

  // For each class that has an instance, in order.
  std::vector<ClassPrecision> finish();

 private:
  // With a bit for each threshold.
  struct Outcome {
    std::int32_t class_index = 0;
    float score = 0;
    std::uint32_t order = 0;
    std::uint16_t hits_object = 0;
    std::uint16_t hits_crowd = 0;
  };
  using Outcomes = std::deque<Outcome>;

  static double average_precision(const Outcomes::const_iterator& first, const Outcomes::const_iterator& last,
                                  int threshold, std::size_t instances);

  Outcomes outcomes_;
  std::map<int, std::size_t> instances_;
};

}  // namespace thimble::vision
