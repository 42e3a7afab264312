// From a reader's output, a score for each symbol at each step, to a registration.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vision/plate_pattern.h"

namespace thimble::vision {

enum class TextCoding {
  slots,  // A step for each character; the blank pads.
  ctc,    // A step for each column of the crop; repeats merge unless a blank is between them.
};

struct PlateText {
  std::string text;  // Empty if the plate is unread.
  // The product of the probabilities of its characters and of the gaps. O and 0 count as one character, since many
  // plates do not tell them apart.
  float confidence = 0;
};

std::vector<std::string_view> split_characters(std::string_view utf8);

class TextDecoder {
 public:
  static constexpr std::string_view kUsualAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_";

  // `alphabet` has a character for each score, in order, with _ for the blank.
  TextDecoder(std::string_view alphabet, TextCoding coding, PlatePattern pattern = {});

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
  TextCoding coding_;
  PlatePattern pattern_;
  std::vector<float> probabilities_;
  std::vector<std::size_t> places_;
};

}  // namespace thimble::vision
