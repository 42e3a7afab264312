// The readings of one plate over many frames, and the registration that they agree on.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "tasks/plates/sighting.h"

namespace thimble::streams {

// The fewest edits that turn the shorter text into some part of the longer, so a half-hidden plate is at 0 from the
// whole one. O and 0 are the same.
std::size_t text_distance(std::string_view a, std::string_view b);

class PlateVotes {
 public:
  static constexpr std::size_t kMostReadings = 32;

  // Only the weightiest readings are kept. `quality`, from 0 to 1, says how good a view the reading had.
  void add(const tasks::PlateText& reading, float quality);

  // The reading that the others support most, place by place: always one that some frame gave, never a blend. Its
  // confidence is its best one, times the share of the vote at its most disputed place.
  tasks::PlateText winner() const;

  // How many of the readings kept are `text`.
  std::size_t count(std::string_view text) const;

 private:
  struct Vote {
    tasks::PlateText reading;
    float weight = 0;
  };

  std::vector<Vote> votes_;
};

}  // namespace thimble::streams
