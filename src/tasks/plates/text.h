// From a reader's output, a score for each symbol at each step, to a registration.
#pragma once

#include <optional>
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

  // A symbol for each place.
  struct Spelling {
    std::vector<std::size_t> symbols;
    double likelihood = 1;  // Without look-alikes, so that it can choose between them.
  };

  void normalise(std::span<const float> scores);
  std::span<const float> step(std::size_t index) const;
  std::size_t steps() const { return probabilities_.size() / symbols(); }
  std::size_t likeliest(std::size_t index) const;
  void find_places();
  void reconsider_places();
  // Whether `other` may stand for `own` in a place that takes `allowed`.
  bool counts_for(std::size_t other, std::size_t own, CharacterSet allowed) const;
  float probability(std::size_t index, std::size_t symbol, CharacterSet allowed) const;
  std::optional<Spelling> spell(const PlatePattern::Form& form, float least_probability) const;
  PlateText text_of(const Spelling& spelling, const PlatePattern::Form& form) const;
  PlateText read_freely() const;
  PlateText read_by_pattern() const;
  double slots_probability(const Spelling& spelling, const PlatePattern::Form& form) const;
  double ctc_probability(const Spelling& spelling, const PlatePattern::Form& form) const;

  std::vector<Symbol> symbols_;
  std::size_t blank_ = 0;
  inspect::TextCoding coding_;
  PlatePattern pattern_;
  std::vector<float> probabilities_;
  std::vector<std::size_t> places_;  // The step of each character.
};

}  // namespace thimble::tasks
