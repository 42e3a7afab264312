#include "watch/config/allow_list.h"

#include <gtest/gtest.h>

#include "base/format.h"
#include "support/errors.h"

namespace thimble::watch {
namespace {

// A Wednesday, by the local clock.
double march_2027(int day = 31, int hour = 12, int minute = 0) {
  std::tm parts{.tm_min = minute, .tm_hour = hour, .tm_mday = day, .tm_mon = 2, .tm_year = 127, .tm_isdst = -1};
  return static_cast<double>(std::mktime(&parts));
}

std::string reason(const AllowList& list, std::string_view text, int forgiven = 0, double seconds = march_2027()) {
  return list.judge(text, forgiven, seconds).reason;
}

TEST(AllowList, IsTheSameHoweverASpreadsheetSavedIt) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string_view("Plate\tName\r\nAB-1O2 cd\tRoe, \"Jo\"\r\n")) utf16 += {c, '\0'};
  for (const std::string& file : {
           std::string("plate,name\nAB102CD,\"Roe, \"\"Jo\"\"\"\n"),
           std::string("\xEF\xBB\xBFName;Licence plate;;\r\n;;;\r\n\"Roe, \"\"Jo\"\"\";ab 102 cd\xC2\xA0;;\r\n\r\n"),
           std::string("sep=;\nAB102CD;Roe, \"Jo\""),
           std::string("# The staff\r\"AB102CD\" , \"Roe, \"\"Jo\"\"\"\r"),
           std::string("Staff (2027),\n,\nplate,name\nAB102CD,\"Roe, \"\"Jo\"\"\"\n"),
           utf16,
       }) {
    const AllowList list(file);
    EXPECT_EQ(list.size(), 1U) << file;
    const Verdict verdict = list.judge("AB1O2CD", 0, 0);
    EXPECT_TRUE(verdict.is_listed) << file;
    EXPECT_EQ(verdict.name, "Roe, \"Jo\"");
  }
}

TEST(AllowList, ForgivesOnlyLookAlikesAndSaysWhich) {
  const AllowList list("plate,until\nAB123CD\nB5\nZ1Z1Z1,2020-01-01\n21Z1Z1\n");
  EXPECT_EQ(reason(list, "AB123CD"), "exact");
  EXPECT_EQ(reason(list, "A8123CD"), "not on the list");
  EXPECT_EQ(reason(list, "A8123CD", 1), "read 8 for B in place 2");
  EXPECT_EQ(reason(list, "A8I23CD", 1), "not on the list");
  EXPECT_EQ(reason(list, "A8I23CD", 2), "read 8 for B in place 2, read I for 1 in place 3");
  for (const char* other : {"AB123CE", "AB123C", "AB123CDD", "85"})
    EXPECT_EQ(reason(list, other, 2), "not on the list");
  EXPECT_EQ(reason(list, "", 2), "unread");
  EXPECT_EQ(reason(list, "Z1Z1Z1", 2), "expired");
}

TEST(AllowList, EntriesHoldOnlyAtTheirTimes) {
  const AllowList list(
      "plate,valid from,valid until,days,hours\n"
      "AA1,2027-03-31,31.03.2027\n"
      "BB1,,2027/03/31 12:30\n"
      "CC1,,,Mon-Tue,7:00 - 19:30\n"
      "CC1,,,Sat-Sun\n"
      "DD1,,,Tuesday,22-6\n");
  EXPECT_EQ(reason(list, "AA1", 0, march_2027(30, 23, 59)), "not yet valid");
  EXPECT_EQ(reason(list, "AA1", 0, march_2027(31, 23, 59)), "exact");
  EXPECT_EQ(reason(list, "AA1", 0, march_2027(32, 0)), "expired");
  EXPECT_EQ(reason(list, "BB1", 0, march_2027(31, 12, 31)), "expired");
  EXPECT_EQ(reason(list, "CC1", 0, march_2027(31)), "not valid on this day");
  EXPECT_EQ(reason(list, "CC1", 0, march_2027(30, 19, 29)), "exact");
  EXPECT_EQ(reason(list, "CC1", 0, march_2027(30, 19, 30)), "not valid at this hour");
  EXPECT_EQ(reason(list, "CC1", 0, march_2027(28, 23)), "exact");
  EXPECT_EQ(reason(list, "DD1", 0, march_2027(31, 5)), "exact");
  EXPECT_EQ(reason(list, "DD1", 0, march_2027(30, 5)), "not valid on this day");
}

TEST(AllowList, ReadsDatesAsEachCountrysSpreadsheetsSaveThem) {
  const auto expect_last_day = [](int day, std::string_view date, DateOrder order = DateOrder::unknown) {
    const AllowList list(format("plate;until\nAB1;{}", date), order);
    EXPECT_EQ(reason(list, "AB1", 0, march_2027(day, 17)), "exact") << date;
    EXPECT_EQ(reason(list, "AB1", 0, march_2027(day + 1, 0)), "expired") << date;
  };
  for (const char* date :
       {"15/03/2027", "3/15/2027", "15-3-2027", "15 Mar 2027", "15-mar-2027", "March 15, 2027", "3/15/2027 6:00 PM"})
    expect_last_day(15, date);
  expect_last_day(3, "3/3/2027");
  expect_last_day(4, "4/3/2027", DateOrder::day_first);
  expect_last_day(4, "3/4/2027", DateOrder::month_first);
}

TEST(AllowList, RefusesWhatItWouldHaveToGuess) {
  EXPECT_ERROR(AllowList("plate,until\nAB1,3/4/2027"), "line 2: \"3/4/2027\" has two meanings");
  EXPECT_ERROR(AllowList("plate,until\nAB1,3/31/2027", DateOrder::day_first), "is no date");
  EXPECT_ERROR(AllowList("plate,until\nAB1,31/03/27"), "is no date");
  EXPECT_ERROR(AllowList("plate,until\nAB1,27-03-31"), "is no date");
  EXPECT_ERROR(AllowList("plate,until\nAB1,2027-02-30"), "is no date");
  EXPECT_ERROR(AllowList("plate,untill\nAB1,2027-01-01"), "did you mean until?");
  EXPECT_ERROR(AllowList("plate,days\nAB1,Mon-"), "names no days");
  EXPECT_ERROR(AllowList("plate,hours\nAB1,7"), "no range of hours");
  EXPECT_ERROR(AllowList("AB1,Jo,2027-01-01"), "a first line names the columns");
  EXPECT_ERROR(AllowList("car,name\nAB1,Jo"), "no `plate`");
  EXPECT_ERROR(AllowList("plate,name\n\n,Jo"), "line 3: \"\" is no plate");
  EXPECT_ERROR(AllowList("1.23E+05"), "is no plate");
  EXPECT_ERROR(AllowList("AB1,\"Jo\nAB2"), "never closed");
  std::string many;
  for (std::size_t row = 0; row <= AllowList::kMostEntries; ++row) many += "AB1\n";
  EXPECT_ERROR(AllowList{many}, "more than 5000 entries");
}

}  // namespace
}  // namespace thimble::watch
