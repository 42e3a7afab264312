// From a reader's scores to text, with and without a pattern.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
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

TEST(PlateText, CtcKeepsACharacterThatLosesToTheBlankAtEachStep) {
  const PlateText spread = decode(scores_of("A__B", "A77B", 0.6F), TextCoding::ctc);
  EXPECT_EQ(spread.text, "A7B");
  EXPECT_FLOAT_EQ(spread.confidence, 0.64F);
  TextDecoder rings("0O_", TextCoding::ctc);
  EXPECT_EQ(rings.decode(std::vector{0.32F, 0.28F, 0.4F}).text, "0");
}

TEST(PlateText, LooksLikeARegistrationIfSeveralCharactersAreLegibleWhateverThePattern) {
  EXPECT_TRUE(decode(scores_of("AB3", "XYZ", 0.75F), TextCoding::slots).looks_like_registration);
  EXPECT_TRUE(decode(scores_of("AB3"), TextCoding::slots, "fr").looks_like_registration);
  EXPECT_FALSE(decode(scores_of("AB3", "XYZ", 0.6F), TextCoding::slots).looks_like_registration);
  EXPECT_FALSE(decode(scores_of("AB_"), TextCoding::slots).looks_like_registration);
}

// The text that a sequence of steps spells, with O as 0.
std::string spelt_by(std::string_view path) {
  std::string text;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (path[i] != '_' && (i == 0 || path[i] != path[i - 1])) text += path[i] == 'O' ? '0' : path[i];
  }
  return text;
}

TEST(PlateText, CtcConfidenceIsTheSumOverEveryPathThatSpellsTheText) {
  constexpr std::string_view kAlphabet = "0OA_";
  constexpr int kSteps = 6;
  std::mt19937 dice(1);
  for (int round = 0; round < 40; ++round) {
    std::vector<float> scores(kSteps * kAlphabet.size());
    for (float& score : scores) score = std::pow(static_cast<float>(dice() % 100 + 1), 3.0F);
    for (auto step = scores.begin(); step != scores.end(); step += kAlphabet.size()) {
      const float sum = std::accumulate(step, step + kAlphabet.size(), 0.0F);
      std::for_each_n(step, kAlphabet.size(), [&](float& score) { score /= sum; });
    }
    PlateText plate = TextDecoder(kAlphabet, TextCoding::ctc).decode(scores);
    std::ranges::replace(plate.text, 'O', '0');
    double expected = 0;
    for (int number = 0; number < 1 << (2 * kSteps); ++number) {
      std::string path;
      double probability = 1;
      for (int step = 0; step < kSteps; ++step) {
        const int symbol = (number >> (2 * step)) & 3;
        path += kAlphabet[symbol];
        probability *= scores[step * kAlphabet.size() + symbol];
      }
      expected += spelt_by(path) == plate.text ? probability : 0;
    }
    EXPECT_NEAR(plate.confidence, plate.text.empty() ? 0 : expected, 1e-5) << plate.text;
  }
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

TEST(PlatePattern, DoesNotSettleWhatTwoOfItsFormsAllow) {
  // The first place must be mended, and that must not decide the fifth.
  EXPECT_EQ(decode(scores_of("0BC1I23"), TextCoding::slots, "br").text, "OBC1I23");
  EXPECT_EQ(decode(scores_of("0BC1123"), TextCoding::slots, "br").text, "OBC1123");
  EXPECT_FLOAT_EQ(decode(scores_of("ABC1I23", "ABC1123", 0.75F), TextCoding::slots, "br").confidence, 0.75F);
  EXPECT_FLOAT_EQ(decode(scores_of("ABC12I3", "ABC1213", 0.75F), TextCoding::slots, "br").confidence, 1);
}

TEST(PlatePattern, KnowsEachCountrysSeries) {
  struct Case {
    const char* country;
    std::vector<const char*> fitting;
    const char* foreign;
  };
  const Case cases[] = {
      {"ar", {"ABC234", "AB234CD"}, "ABC2345"},
      {"at", {"W23456A", "KU234BC", "G5ABC"}, "W23456"},
      {"bg", {"C2345AB", "CA2345BH"}, "CA234BH"},
      {"br", {"ABC2345", "ABC2D34"}, "ABCD234"},
      {"ch", {"ZH234567", "UR25"}, "Z234567"},
      {"cl", {"AB2345", "BCDF23"}, "ABC234"},
      {"co", {"ABC234"}, "AB2345"},
      {"ee", {"234ABC"}, "ABC234"},
      {"gr", {"ABE2345"}, "AB23456"},
      {"hr", {"ZG234A", "ST2345AB"}, "ZG23AB"},
      {"hu", {"ABC234", "AABC234"}, "AB2345"},
      {"ie", {"98D23456", "232KE5"}, "D23456"},
      {"in", {"MH23AB4567", "DL3CAB2345", "22BH2345AA"}, "MH23AB456"},
      {"lt", {"ABC234"}, "234ABC"},
      {"lv", {"AB2345", "AB2"}, "ABC234"},
      {"nl", {"23BDFG", "23BDF4", "2BDF34", "BD234F", "B234DF", "BDF23G"}, "BD234FG"},
      {"nz", {"AB2345", "ABC234"}, "ABC2345"},
      {"pl", {"WA23456", "WA234BC", "KRA2B34", "WPR23456"}, "2A23456"},
      {"pt", {"AB2345", "2345AB", "23AB45", "AB23CD"}, "ABC234"},
      {"ro", {"CJ23ABC", "B234ABC"}, "C234ABC"},
      {"tr", {"34A2345", "34AB234", "34ABC23"}, "3ABC234"},
      {"ua", {"AA2345BC"}, "AA234BC"},
      {"vn", {"29A23456", "29B234567", "29AB2345"}, "A2923456"},
  };
  for (const auto& [country, fitting, foreign] : cases) {
    for (const char* text : fitting) EXPECT_EQ(decode(scores_of(text), TextCoding::slots, country).text, text);
    EXPECT_EQ(decode(scores_of(foreign), TextCoding::slots, country).text, "") << country;
  }
}

TEST(PlatePattern, WarnsOfACountryInAnotherCase) {
  const PlatePattern capitals("de|FR");
  ASSERT_EQ(capitals.warnings().size(), 1);
  EXPECT_NE(capitals.warnings()[0].find("write fr"), std::string::npos);
  EXPECT_EQ(decode(scores_of("FR"), TextCoding::slots, "FR").text, "FR");
  EXPECT_EQ(PlatePattern("Fr").warnings().size(), 1);
  EXPECT_EQ(decode(scores_of("AB234CD"), TextCoding::slots, "Fr").text, "AB234CD");
  for (const char* meant : {"fr", "XY", "FR###", "F R"}) EXPECT_TRUE(PlatePattern(meant).warnings().empty()) << meant;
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
                                                       {"xx", "countries are ar"},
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
