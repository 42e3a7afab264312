#include "program/head_gate.h"

#include <cmath>
#include <limits>

namespace thimble::program {

using inspect::ScoreCoding;

HeadGate gate_of(const Head& head) {
  const inspect::HeadLevel& level = head.level;
  const inspect::LogitRange& range = level.objectness ? level.objectness : level.classes;
  const bool has_background = !level.objectness && head.scoring == ScoreCoding::softmax;
  return {head.branch_of(range), range.first_channel + (has_background ? 1 : 0), range.anchor_step,
          level.objectness ? 1 : head.classes, has_background};
}

// A little below the logit of the threshold, so that no rounding in the sigmoid can lose a box.
float least_gate_value(const Head& head, float threshold) {
  constexpr float kMargin = 0.01F;
  constexpr float kMostProbability = 0.99F;  // Nearer to 1, the sigmoid is too flat for that margin.
  if (head.scoring == ScoreCoding::probabilities) return threshold;
  if (head.scoring == ScoreCoding::root) threshold *= threshold;
  if (!(threshold > 0)) return -std::numeric_limits<float>::infinity();
  const float probability = std::min(threshold, kMostProbability);
  return std::log(probability / (1 - probability)) - kMargin;
}

}  // namespace thimble::program
