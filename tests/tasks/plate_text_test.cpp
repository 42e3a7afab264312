// From a reader's scores to text, with and without a pattern.
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "support/errors.h"
#include "tasks/plates/text.h"

namespace thimble::testing {
namespace {

using inspect::TextCoding;
using tasks::PlatePattern;
using tasks::PlateText;
using tasks::TextDecoder;

// Each step is `first` with probability `share`, and otherwise the same step of `second`.
std::vector<float> scores_of(std::string_view first, std::string_view second = {}, float share = 1) {
  const std::string_view alphabet = inspect::kUsualAlphabet;
  std::vector<float> scores(first.size() * alphabet.size());
  for (std::size_t i = 0; i < first.size(); ++i) {
    scores[i * alphabet.size() + alphabet.find(first[i])] += share;
    if (!second.empty()) scores[i * alphabet.size() + alphabet.find(second[i])] += 1 - share;
  }
  return scores;
}

PlateText decode(const std::vector<float>& scores, TextCoding coding, std::string_view pattern = {}) {
  return TextDecoder(inspect::kUsualAlphabet, coding, pattern.empty() ? PlatePattern() : PlatePattern(pattern))
      .decode(scores);
}

TEST(PlateText, SlotsKeepRepeatsAndCtcMergesThem) {
  EXPECT_EQ(decode(scores_of("AA_A11__"), TextCoding::slots).text, "AAA11");
  EXPECT_EQ(decode(scores_of("AA_A11__"), TextCoding::ctc).text, "AA1");
  const PlateText blank = decode(scores_of("____"), TextCoding::ctc);
  EXPECT_EQ(blank.text, "");
  EXPECT_EQ(blank.confidence, 0);
}

TEST(PlateText, ConfidenceCountsOnlyDoubtsThatChangeTheText) {
  EXPECT_FLOAT_EQ(decode(scores_of("AB1_", "A81_", 0.75F), TextCoding::slots).confidence, 0.75F);
  EXPECT_FLOAT_EQ(decode(scores_of("AB1_", "AB12", 0.75F), TextCoding::slots).confidence, 0.75F);
  EXPECT_FLOAT_EQ(decode(scores_of("AO1_", "A01_", 0.75F), TextCoding::slots).confidence, 1);
  EXPECT_FLOAT_EQ(decode(scores_of("A__B", "AA_B", 0.75F), TextCoding::ctc).confidence, 1);
  EXPECT_FLOAT_EQ(decode(scores_of("A__B", "A7_B", 0.75F), TextCoding::ctc).confidence, 0.75F);
  EXPECT_FLOAT_EQ(decode(scores_of("A_A", "AAA", 0.75F), TextCoding::ctc).confidence, 0.75F);
}

TEST(PlateText, TakesLogitsAndAnyAlphabet) {
  TextDecoder decoder("_京Ö7", TextCoding::ctc, PlatePattern("@@#"));
  const std::vector<float> logits{0, 9, 0, 0, 9, 0, 0, 0, -5, -5, 4, -5, 0, 0, 0, 9};
  const PlateText plate = decoder.decode(logits);
  EXPECT_EQ(plate.text, "京Ö7");
  EXPECT_NEAR(plate.confidence, 1, 0.01);
  EXPECT_ERROR(decoder.decode(std::vector<float>{0, NAN, 0, 0}), "not numbers");
  EXPECT_ERROR(TextDecoder("ABC", TextCoding::ctc), "one _");
}

TEST(PlatePattern, SettlesLookAlikesAndPlausibleDoubts) {
  EXPECT_EQ(decode(scores_of("0BO1IAO"), TextCoding::slots, "@@-###-@@").text, "OB011AO");
  const PlateText doubtful = decode(scores_of("A8123", "AB123", 0.75F), TextCoding::slots, "@@###");
  EXPECT_EQ(doubtful.text, "AB123");
  EXPECT_FLOAT_EQ(doubtful.confidence, 0.25F);
  EXPECT_EQ(decode(scores_of("MAO12", "MA012", 0.6F), TextCoding::slots, "de").text, "MAO12");
  EXPECT_EQ(decode(scores_of("MA012", "MAO12", 0.6F), TextCoding::slots, "de").text, "MA012");
}

TEST(PlatePattern, LeavesWhatDoesNotFitUnread) {
  const auto fits = [](std::string_view text, std::string_view pattern) {
    return decode(scores_of(text), TextCoding::slots, pattern).text == text;
  };
  EXPECT_EQ(decode(scores_of("AX123"), TextCoding::slots, "@####").text, "");
  EXPECT_EQ(decode(scores_of("AX123"), TextCoding::slots, "@@##").text, "");
  EXPECT_TRUE(fits("AB234CD", "es|fr"));
  EXPECT_TRUE(fits("2345BCD", "es|fr"));
  EXPECT_FALSE(fits("AB23CDE", "es|fr"));
  EXPECT_TRUE(fits("KC5X", "K[A-C7]#{1,3}?"));
  EXPECT_TRUE(fits("K75552", "K[A-C7]#{1,3}?"));
  EXPECT_FALSE(fits("KD5X", "K[A-C7]#{1,3}?"));
  EXPECT_NO_THROW(PlatePattern("be|br|cz|de|dk|es|fi|fr|gb|it|no|se|sk"));
}

TEST(PlatePattern, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {{"", "empty"},
                                                       {"@@|", "empty"},
                                                       {"xx", "countries are be"},
                                                       {"@@\\d", "made of"},
                                                       {"[AB", "closing ]"},
                                                       {"[]", "no character"},
                                                       {"[Z-A]", "rising"},
                                                       {"#{3,1}", "smaller"},
                                                       {"#{x}", "a count"},
                                                       {"#{2", "closing }"},
                                                       {"#{17}", "at most 16"},
                                                       {"#{0,18446744073709551615}", "at most 16"},
                                                       {"#{0,3}@{0,3}#{0,3}@{0,3}#{0,3}", "256 forms"}};
  for (const auto& [pattern, cause] : cases) EXPECT_ERROR(PlatePattern{pattern}, cause);
}

}  // namespace
}  // namespace thimble::testing
