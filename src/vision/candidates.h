// Boxes that passed the score threshold and wait for non-maximum suppression.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "vision/box.h"

namespace thimble::vision {

// A box in pixels of the network's input.
struct Candidate : Box {
  float score = 0;
  std::int32_t class_index = 0;
  std::int32_t prediction = 0;  // Its place among the head's predictions, which breaks ties in the score.
  std::int32_t slot = 0;        // Where its list keeps its extra fields.

  bool operator==(const Candidate&) const = default;
};

// What a head predicts for each box besides its score and class, with positions in pixels of the network's input.
struct ExtraFields {
  enum class Kind {
    none,
    mask,        // A coefficient for each of the model's prototype masks.
    key_points,  // x, y and perhaps a score for each.
    angle,       // Radians by which the box is turned about its centre, from the x axis towards the y axis.
  };

  Kind kind = Kind::none;
  int count = 0;
  int per_point = 0;  // For key points. Any after the third are not read.

  bool operator==(const ExtraFields&) const = default;
};

// A total order, so that no result depends on which thread found a candidate first.
inline bool is_better(const Candidate& a, const Candidate& b) {
  if (a.score != b.score) return a.score > b.score;
  return a.prediction != b.prediction ? a.prediction < b.prediction : a.class_index < b.class_index;
}

// The best `capacity` of the candidates added, whatever their order. Only the constructor allocates, and memory
// becomes resident only as it fills. One thread at a time.
class CandidateList {
 public:
  // As many as YOLOv5 and Ultralytics let into their suppression.
  static constexpr std::size_t kUsualCapacity = 30000;

  static constexpr std::size_t bytes_for(std::size_t capacity, std::size_t extra_fields = 0) {
    return capacity * (sizeof(Candidate) + extra_fields * sizeof(float));
  }

  explicit CandidateList(std::size_t capacity, std::size_t extra_fields = 0);
  CandidateList(CandidateList&&) = default;
  CandidateList& operator=(CandidateList&&) = default;

  // Ignores a candidate with a number that is not finite. Its extra fields are `step` floats apart from `extras` on.
  void add(Candidate candidate, const float* extras = nullptr, std::ptrdiff_t step = 1) noexcept;
  void clear() noexcept;

  std::size_t size() const { return items_.size(); }
  std::size_t capacity() const { return capacity_; }
  std::span<const float> extras_of(const Candidate& candidate) const {
    return std::span(extras_).subspan(candidate.slot * extra_fields_, extra_fields_);
  }

  // Best first. The caller may overwrite them, and clears the list before the next frame.
  std::span<Candidate> sorted() noexcept;

 private:
  std::vector<Candidate> items_;
  std::vector<float> extras_;  // They stay in their slots while the items move.
  std::size_t capacity_;
  std::size_t extra_fields_;
  bool is_heap_ = false;  // With the worst on top. A list that never fills never pays for that order.
};

}  // namespace thimble::vision
