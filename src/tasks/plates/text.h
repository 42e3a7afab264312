// From a reader's output, a score for each symbol at each step, to a registration.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "inspect/text_reader.h"
#include "tasks/plates/pattern.h"
#include "tasks/plates/sighting.h"

namespace thimble::tasks {

class TextDecoder {
 public:
  // `alphabet` has a character for each score, in order, with _ for the blank.
  TextDecoder(std::string_view alphabet, inspect::TextCoding coding, PlatePattern pattern = {});

  std::size_t symbols() const { return symbols_.size(); }

  // `scores` is [step][symbol], as probabilities, logits or logarithms. The pattern chooses among the symbols that the
  // reader finds plausible at each place. It never adds or drops one: a plate that does not fit is unread.
  PlateText decode(std::span<const float> scores);

 private:
  struct Symbol {
    std::string text;
    CharacterSet set = 0;
  };

  void normalise(std::span<const float> scores);
  std::span<const float> step(std::size_t index) const;
  std::size_t likeliest(std::size_t index) const;
  // Finds the step of each character, and returns the probability of the gaps.
  float find_places();
  // A null `form` allows anything.
  PlateText spell(const PlatePattern::Form* form) const;

  std::vector<Symbol> symbols_;
  std::size_t blank_ = 0;
  inspect::TextCoding coding_;
  PlatePattern pattern_;
  std::vector<float> probabilities_;
  std::vector<std::size_t> places_;
};

}  // namespace thimble::tasks
