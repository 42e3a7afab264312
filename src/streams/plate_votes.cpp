#include "streams/plate_votes.h"

#include <algorithm>
#include <numeric>

#include "media/unicode.h"

namespace thimble::streams {
namespace {

bool is_same(std::string_view a, std::string_view b) {
  return a == b || ((a == "O" || a == "0") && (b == "O" || b == "0"));
}

}  // namespace

std::size_t text_distance(std::string_view a, std::string_view b) {
  std::vector<std::string_view> shorter = media::split_characters(a);
  std::vector<std::string_view> longer = media::split_characters(b);
  if (shorter.size() > longer.size()) std::swap(shorter, longer);
  std::vector<std::size_t> edits(longer.size() + 1, 0);
  for (const std::string_view character : shorter) {
    std::size_t diagonal = edits[0]++;
    for (std::size_t j = 1; j < edits.size(); ++j) {
      const std::size_t replaced = diagonal + (is_same(character, longer[j - 1]) ? 0 : 1);
      diagonal = edits[j];
      edits[j] = std::min({replaced, edits[j] + 1, edits[j - 1] + 1});
    }
  }
  return std::ranges::min(edits);
}

void PlateVotes::add(const tasks::PlateText& reading, float quality) {
  const Vote vote{reading, reading.confidence * quality};
  if (reading.text.empty() || !(vote.weight > 0)) return;
  if (votes_.size() < kMostReadings) {
    votes_.push_back(vote);
  } else if (Vote& lightest = *std::ranges::min_element(votes_, {}, &Vote::weight); lightest.weight < vote.weight) {
    lightest = vote;
  }
}

tasks::PlateText PlateVotes::winner() const {
  std::vector<std::vector<std::string_view>> spellings;
  float total = 0;
  for (const Vote& vote : votes_) {
    spellings.push_back(media::split_characters(vote.reading.text));
    total += vote.weight;
  }
  tasks::PlateText winner;
  std::pair<float, float> best;  // The mean support of its places, and the weight of exactly the same readings.
  for (std::size_t i = 0; i < votes_.size(); ++i) {
    std::vector<float> support(spellings[i].size(), 0);
    float exact = 0;
    float confidence = 0;
    for (std::size_t j = 0; j < votes_.size(); ++j) {
      if (spellings[j].size() != support.size()) continue;
      for (std::size_t place = 0; place < support.size(); ++place)
        support[place] += is_same(spellings[i][place], spellings[j][place]) ? votes_[j].weight : 0;
      if (spellings[j] != spellings[i]) continue;
      exact += votes_[j].weight;
      confidence = std::max(confidence, votes_[j].reading.confidence);
    }
    const std::pair score(std::accumulate(support.begin(), support.end(), 0.0F) / static_cast<float>(support.size()),
                          exact);
    if (score <= best) continue;
    best = score;
    winner = {votes_[i].reading.text, confidence * std::ranges::min(support) / total};
  }
  return winner;
}

std::size_t PlateVotes::count(std::string_view text) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(votes_, [&](const Vote& vote) { return vote.reading.text == text; }));
}

}  // namespace thimble::streams
