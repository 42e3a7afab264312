#include "tasks/plates/text.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/error.h"
#include "media/unicode.h"

namespace thimble::tasks {
namespace {

// A pattern may not force a character that the reader thinks less likely than this.
constexpr float kLeastPlausible = 0.05F;
// In a grille or a window a reader finds one or two characters, or several that it hardly believes in.
constexpr std::size_t kFewestCharacters = 3;
constexpr float kLegibleCharacter = 0.7F;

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

void TextDecoder::find_places() {
  places_.clear();
  for (std::size_t i = 0; i < steps(); ++i) {
    const std::size_t symbol = likeliest(i);
    if (symbol == blank_) continue;
    if (coding_ == inspect::TextCoding::slots || i == 0 || symbol != likeliest(i - 1)) {
      places_.push_back(i);
    } else if (step(i)[symbol] > step(places_.back())[symbol]) {
      places_.back() = i;
    }
  }
}

bool TextDecoder::counts_for(std::size_t other, std::size_t own, CharacterSet allowed) const {
  return other == own || (symbols_[other].set & look_alikes(symbols_[own].set, allowed)) != 0;
}

float TextDecoder::probability(std::size_t index, std::size_t symbol, CharacterSet allowed) const {
  if (look_alikes(symbols_[symbol].set, allowed) == 0) return step(index)[symbol];
  float sum = 0;
  for (std::size_t other = 0; other < symbols(); ++other)
    sum += counts_for(other, symbol, allowed) ? step(index)[other] : 0;
  return sum;
}

std::optional<TextDecoder::Spelling> TextDecoder::spell(const PlatePattern::Form& form, float least_probability) const {
  // A look-alike that the reader rules out still fits, and one such is better than two.
  constexpr float kLookAlikeShare = 1e-3F;
  Spelling spelling;
  for (std::size_t place = 0; place < places_.size(); ++place) {
    std::size_t best = blank_;
    std::pair<float, float> best_scores;  // With its look-alikes, and alone.
    for (std::size_t symbol = 0; symbol < symbols(); ++symbol) {
      if ((symbols_[symbol].set & form[place]) == 0) continue;
      const std::pair scores(probability(places_[place], symbol, form[place]), step(places_[place])[symbol]);
      if (scores <= best_scores) continue;
      best = symbol;
      best_scores = scores;
    }
    if (best == blank_ || best_scores.first < least_probability) return std::nullopt;
    spelling.symbols.push_back(best);
    spelling.likelihood *= best_scores.second + kLookAlikeShare * best_scores.first;
  }
  return spelling;
}

double TextDecoder::slots_probability(const Spelling& spelling, const PlatePattern::Form& form) const {
  double product = 1;
  for (std::size_t i = 0, place = 0; i < steps(); ++i) {
    const bool is_character = place < places_.size() && places_[place] == i;
    product *= is_character ? probability(i, spelling.symbols[place], form[place]) : step(i)[blank_];
    place += is_character ? 1 : 0;
  }
  return product;
}

// CTC's forward sum (Graves et al., 2006): the probability of all the sequences of steps that spell the text. Doubt
// about the column in which a character stands therefore costs nothing. The states are the gaps, and between each two
// of them every symbol that may stand there. A step stays in its state, or comes from the one before, or skips a gap
// between symbols that differ.
double TextDecoder::ctc_probability(const Spelling& spelling, const PlatePattern::Form& form) const {
  struct State {
    std::size_t position;  // Even for a gap.
    std::size_t symbol;
    double probability = 0;
  };
  std::vector<State> states{{0, blank_, 1}};
  for (std::size_t place = 0; place < places_.size(); ++place) {
    for (std::size_t symbol = 0; symbol < symbols(); ++symbol) {
      if (counts_for(symbol, spelling.symbols[place], form[place])) states.push_back({2 * place + 1, symbol});
    }
    states.push_back({2 * place + 2, blank_});
  }
  for (std::size_t i = 0; i < steps(); ++i) {
    // Backwards, so that each state still finds the last step's probabilities before it.
    for (auto to = states.rbegin(); to != states.rend(); ++to) {
      for (auto from = to + 1; from != states.rend() && from->position + 2 >= to->position; ++from) {
        if (from->position != to->position && from->symbol != to->symbol) to->probability += from->probability;
      }
      to->probability *= step(i)[to->symbol];
    }
  }
  double sum = 0;
  for (const State& state : states) sum += state.position + 1 >= 2 * places_.size() ? state.probability : 0;
  return sum;
}

PlateText TextDecoder::text_of(const Spelling& spelling, const PlatePattern::Form& form) const {
  const bool is_ctc = coding_ == inspect::TextCoding::ctc;
  const double confidence = is_ctc ? ctc_probability(spelling, form) : slots_probability(spelling, form);
  PlateText result{.confidence = std::min(static_cast<float>(confidence), 1.0F)};
  for (const std::size_t symbol : spelling.symbols) result.text += symbols_[symbol].text;
  return result;
}

PlateText TextDecoder::read_freely() const {
  const PlatePattern::Form anything(places_.size(), ~CharacterSet{0});
  const std::optional<Spelling> spelling = spell(anything, 0);
  return spelling ? text_of(*spelling, anything) : PlateText();
}

// The likeliest symbol at each step need not spell the likeliest text: a character that is shared between two steps, or
// between O and 0, can lose to the blank at each. So every doubtful step is tried the other way.
void TextDecoder::reconsider_places() {
  constexpr float kLeastDoubt = 0.15F;
  const auto toggle = [&](std::size_t i) {
    if (std::erase(places_, i) == 0) places_.insert(std::ranges::lower_bound(places_, i), i);
  };
  float best = read_freely().confidence;
  for (std::size_t i = 0; i < steps(); ++i) {
    if (step(i)[blank_] < kLeastDoubt || step(i)[blank_] > 1 - kLeastDoubt) continue;
    toggle(i);
    const float confidence = read_freely().confidence;
    if (confidence <= best) toggle(i);
    best = std::max(best, confidence);
  }
}

PlateText TextDecoder::read_by_pattern() const {
  // What any form that fits takes in each place. Where that is both I and 1, the pattern has not settled them.
  PlatePattern::Form allowed(places_.size());
  std::optional<Spelling> best;
  for (const PlatePattern::Form& form : pattern_.forms()) {
    std::optional<Spelling> spelling = form.size() == places_.size() ? spell(form, kLeastPlausible) : std::nullopt;
    if (!spelling) continue;
    std::ranges::transform(allowed, form, allowed.begin(), std::bit_or());
    if (!best || spelling->likelihood > best->likelihood) best = std::move(spelling);
  }
  return best ? text_of(*best, allowed) : PlateText();
}

PlateText TextDecoder::decode(std::span<const float> scores) {
  normalise(scores);
  find_places();
  if (coding_ == inspect::TextCoding::ctc) reconsider_places();
  if (places_.empty()) return {};
  PlateText result = read_freely();
  float least_confidence = 1;
  for (std::size_t place = 0; place < places_.size(); ++place) least_confidence *= kLegibleCharacter;
  const bool looks_like_registration = places_.size() >= kFewestCharacters && result.confidence >= least_confidence;
  if (!pattern_.forms().empty()) result = read_by_pattern();
  result.looks_like_registration = looks_like_registration;
  return result;
}

}  // namespace thimble::tasks
