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

  bool operator==(const Candidate&) const = default;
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

  static constexpr std::size_t bytes_for(std::size_t capacity) { return capacity * sizeof(Candidate); }

  explicit CandidateList(std::size_t capacity);
  CandidateList(CandidateList&&) = default;
  CandidateList& operator=(CandidateList&&) = default;

  // Ignores a candidate whose score or box is not finite.
  void add(const Candidate& candidate) noexcept;
  void clear() noexcept;

  std::size_t size() const { return items_.size(); }

  // Best first. The caller may overwrite them, and clears the list before the next frame.
  std::span<Candidate> sorted() noexcept;

 private:
  std::vector<Candidate> items_;
  std::size_t capacity_;
  bool is_heap_ = false;  // With the worst on top. A list that never fills never pays for that order.
};

}  // namespace thimble::vision
