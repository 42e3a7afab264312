#include "tasks/plates/text.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "media/unicode.h"

namespace thimble::tasks {
namespace {

// A pattern may not force a character that the reader thinks less likely than this.
constexpr float kLeastPlausible = 0.05F;

bool is_distribution(std::span<const float> scores) {
  return std::ranges::min(scores) >= 0 && std::abs(std::accumulate(scores.begin(), scores.end(), 0.0F) - 1) < 0.02F;
}

void apply_softmax(std::span<float> scores) {
  const float largest = std::ranges::max(scores);
  float sum = 0;
  for (float& score : scores) sum += score = std::exp(score - largest);
  for (float& score : scores) score /= sum;
}

// The characters whose probability counts for `own`. Where only one of I and 1 may stand, the other means it too.
CharacterSet look_alikes(CharacterSet own, CharacterSet allowed) {
  const CharacterSet rings = set_of("O") | set_of("0");
  const CharacterSet strokes = set_of("I") | set_of("1");
  if ((own & rings) != 0) return rings;
  return (own & strokes) != 0 ? strokes & ~allowed : 0;
}

}  // namespace

TextDecoder::TextDecoder(std::string_view alphabet, inspect::TextCoding coding, PlatePattern pattern)
    : coding_(coding), pattern_(std::move(pattern)) {
  if (std::ranges::count(alphabet, '_') != 1) fail("the alphabet must hold one _, in the place of the blank");
  for (const std::string_view character : media::split_characters(alphabet)) {
    if (character == "_") blank_ = symbols_.size();
    symbols_.push_back({std::string(character), character == "_" ? 0 : set_of(character)});
  }
}

std::span<const float> TextDecoder::step(std::size_t index) const {
  return std::span(probabilities_).subspan(index * symbols(), symbols());
}

std::size_t TextDecoder::likeliest(std::size_t index) const {
  const std::span<const float> scores = step(index);
  return static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin());
}

void TextDecoder::normalise(std::span<const float> scores) {
  THIMBLE_CHECK(scores.size() % symbols() == 0);
  probabilities_.assign(scores.begin(), scores.end());
  for (std::size_t first = 0; first < scores.size(); first += symbols()) {
    const std::span<float> row = std::span(probabilities_).subspan(first, symbols());
    if (!is_distribution(row)) apply_softmax(row);
  }
  if (std::ranges::any_of(probabilities_, [](float each) { return std::isnan(each); }))
    fail("the reader's scores are not numbers; check its weights");
}

float TextDecoder::find_places() {
  places_.clear();
  float gaps = 1;
  const std::size_t steps = probabilities_.size() / symbols();
  const bool merges = coding_ == inspect::TextCoding::ctc;
  for (std::size_t i = 0; i < steps; ++i) {
    const std::size_t symbol = likeliest(i);
    const std::size_t before = i > 0 ? likeliest(i - 1) : blank_;
    if (symbol == blank_) {
      // With CTC, a neighbour's character spreading into this step would spell the same text.
      const std::size_t after = i + 1 < steps ? likeliest(i + 1) : blank_;
      const bool may_spread = merges && before != after;
      const auto spread = [&](std::size_t other) { return may_spread && other != blank_ ? step(i)[other] : 0; };
      gaps *= step(i)[blank_] + spread(before) + spread(after);
    } else if (!merges || symbol != before) {
      places_.push_back(i);
    } else if (step(i)[symbol] > step(places_.back())[symbol]) {
      places_.back() = i;
    }
  }
  return gaps;
}

PlateText TextDecoder::spell(const PlatePattern::Form* form) const {
  PlateText result{.confidence = 1};
  for (std::size_t place = 0; place < places_.size(); ++place) {
    const CharacterSet allowed = form != nullptr ? (*form)[place] : ~CharacterSet{0};
    const std::span<const float> scores = step(places_[place]);
    const Symbol* best = nullptr;
    std::pair<float, float> best_scores;  // With its look-alikes, and alone.
    for (std::size_t i = 0; i < symbols(); ++i) {
      if ((symbols_[i].set & allowed) == 0) continue;
      std::pair own(scores[i], scores[i]);
      const CharacterSet alike = look_alikes(symbols_[i].set, allowed);
      for (std::size_t j = 0; alike != 0 && j < symbols(); ++j) {
        if (j != i && (symbols_[j].set & alike) != 0) own.first += scores[j];
      }
      if (own <= best_scores) continue;
      best = &symbols_[i];
      best_scores = own;
    }
    if (best == nullptr || (form != nullptr && best_scores.first < kLeastPlausible)) return {};
    result.text += best->text;
    result.confidence *= best_scores.first;
  }
  return result;
}

PlateText TextDecoder::decode(std::span<const float> scores) {
  normalise(scores);
  const float gaps = find_places();
  if (places_.empty()) return {};
  PlateText best = pattern_.forms().empty() ? spell(nullptr) : PlateText();
  // Forms that differ only in O against 0 are equally likely; the one that agrees with the reader wins.
  const std::string unconstrained = pattern_.forms().empty() ? "" : spell(nullptr).text;
  for (const PlatePattern::Form& form : pattern_.forms()) {
    if (form.size() != places_.size()) continue;
    PlateText candidate = spell(&form);
    if (candidate.confidence > best.confidence || (!candidate.text.empty() && candidate.text == unconstrained))
      best = std::move(candidate);
    if (best.text == unconstrained) break;
  }
  best.confidence = std::min(best.confidence * gaps, 1.0F);
  return best;
}

}  // namespace thimble::tasks
