#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <utility>

#include "report/chart.h"
#include "report/csv.h"
#include "report/html.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::report {
namespace {

TEST(Text, SpellsOutWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\tb\n"), R"(a\x1b[2J\x09b\x0a)");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xae\xe2\x80\xac"), R"(\u009b \u202e\u202c)");
  EXPECT_EQ(printable_lines("one\ntwo\r"), "one\ntwo\\x0d");
  EXPECT_EQ(printable("caf\xc3\xa9 车牌 \xf0\x9f\x9a\x97"), "caf\xc3\xa9 车牌 \xf0\x9f\x9a\x97");
}

TEST(Text, SpellsOutInvalidUtf8) {
  EXPECT_EQ(printable("caf\xe9"), R"(caf\xe9)");
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");                  // Overlong.
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Beyond U+10FFFF.
  EXPECT_EQ(printable("\xe8\xbd"), R"(\xe8\xbd)");                  // Cut short.
}

TEST(Text, GroupsAndCounts) {
  EXPECT_EQ(grouped(999), "999");
  EXPECT_EQ(grouped(1234567), "1,234,567");
  EXPECT_EQ(count_of(1, "page"), "1 page");
  EXPECT_EQ(count_of(1000, "page"), "1,000 pages");
}

TEST(Table, AlignsByDisplayWidth) {
  Table table({{"Name"}, {"Unused"}, {"Bytes", Align::kRight}});
  table.add_row({"车牌车", "", "7"});
  table.add_row({"e\xcc\x81\n", "", "1,024"});
  table.add_rule();
  table.add_row({"total"});
  EXPECT_EQ(table.without_blank_columns().text(1),
            " Name    Bytes\n"
            " 车牌车      7\n"
            " e\xcc\x81\\x0a   1,024\n"
            " ------  -----\n"
            " total\n");
}

TEST(Json, WritesOneLine) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().field("a", "x").field("b", true).field("c", UINT64_MAX).field("d", 0.1F).field("e", -0.25);
  json.key("f").begin_array().fixed(0.82314, 4).value(NAN).fixed(INFINITY, 1).begin_object().end_object().end_array();
  json.end_object();
  EXPECT_EQ(out, R"({"a":"x","b":true,"c":18446744073709551615,"d":0.1,"e":-0.25,"f":[0.8231,null,null,{}]})");
}

TEST(Json, IndentsOnlyTheOuterLevelsAndStreams) {
  std::string out;
  JsonWriter json(out, 2);
  json.begin_object().key("none").begin_array().end_array().key("rows").begin_array();
  EXPECT_EQ(std::exchange(out, ""), "{\n  \"none\": [],\n  \"rows\": [");
  json.begin_array().value(1).value(2).end_array().value(3).end_array().end_object();
  EXPECT_EQ(out, "\n    [1,2],\n    3\n  ]\n}");
}

TEST(Json, AnyBytesMakeAValidString) {
  std::string out;
  JsonWriter(out).value(std::string_view("\"\\\n\0\x7f\xff车", 9));
  EXPECT_EQ(out, "\"\\\"\\\\\\n\\u0000\\u007f\xef\xbf\xbd车\"");
}

TEST(Csv, QuotesTextAndDefusesFormulas) {
  std::string out;
  CsvWriter csv(out);
  csv.row("plain", "a,\"b\"", "x;=1", -3, 0.5, "");
  csv.row("=1+1", " @SUM(A1)", "-x", "+1,2", "\t=1", "a=b");
  EXPECT_EQ(out,
            "plain,\"a,\"\"b\"\"\",\"x;=1\",-3,0.5,\n"
            "'=1+1,' @SUM(A1),'-x,\"'+1,2\",\\x09=1,a=b\n");
}

TEST(Html, TextNeverBecomesMarkup) {
  const std::string text = "</script><b title='x' id=\"y\">&";
  EXPECT_EQ(escape_html("<a href='x'>&\"\xff"), "&#60;a href=&#39;x&#39;&#62;&#38;&#34;\\xff");

  HtmlPage page(text, text);
  page.add_heading(text);
  page.add_paragraph(text);
  page.add_figures({{text, text}});
  Table table({{text}});
  table.add_row({text});
  page.add_table(table);
  std::string data;
  JsonWriter(data).value(text);
  page.add_data(text, data);
  const std::string html = page.html();
  EXPECT_EQ(html.find("<b "), std::string::npos);
  EXPECT_EQ(html.find("</script>"), html.rfind("</script>"));
  EXPECT_NE(html.find("<td>" + escape_html(text) + "</td>"), std::string::npos);
  EXPECT_NE(html.find(R"("\u003c/script>\u003cb title)"), std::string::npos);
}

TEST(Chart, MapsUnitsToPixelsWithRoundTicks) {
  Chart chart("<b>", {"<b>", 0, 100}, {"y", 0.7, 0}, 174);
  const Point corners[] = {{0, 0}, {100, 0.7}};
  chart.add_line(corners, "accent");
  chart.add_tooltip(0, 50, "<b>");
  const std::string svg = chart.svg();
  EXPECT_NE(svg.find("d=\"M56.0 30.0L1084.0 130.0\""), std::string::npos) << svg;
  for (const char* tick : {">0.2<", ">0.6<", ">10<", ">100<"}) EXPECT_NE(svg.find(tick), std::string::npos) << tick;
  EXPECT_EQ(svg.find("<b>"), std::string::npos);
}

TEST(Chart, AnAxisOfNoLengthDrawsInItsMiddle) {
  Chart chart("", {"x", 3, 3}, {"y", 0, 0}, 174);
  chart.add_marker({3, 0}, "here", "accent");
  EXPECT_NE(chart.svg().find("cx=\"570.0\" cy=\"80.0\""), std::string::npos);
}

}  // namespace
}  // namespace thimble::report
