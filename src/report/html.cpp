#include "report/html.h"

#include "base/format.h"
#include "report/text.h"

namespace thimble::report {
namespace {

constexpr char kHead[] = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
)";

constexpr char kStyle[] = R"(
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f4f5f7; --text: #1b1f24; --muted: #5b6470; --line: #d9dde3;
  --accent: #1f66c1; --warning: #b93a1c;
  --series-0: #3574c4; --series-1: #e08a1e; --series-2: #2f9a74; --series-3: #c8508c;
  --series-4: #7b61c4; --series-5: #45a9cf; --series-6: #a89b26; --series-7: #838c99;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #14171c; --panel: #1e232a; --text: #e3e7ec; --muted: #9aa4b1; --line: #343b45;
    --accent: #74aef5; --warning: #f58c6e;
    --series-0: #5b97e3; --series-1: #eba548; --series-2: #4cb890; --series-3: #de77aa;
    --series-4: #9d87e0; --series-5: #6cc4e4; --series-6: #c7bb4c; --series-7: #8d97a5;
  }
}
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 72rem; margin: 0 auto; padding: 1.5rem 1.25rem 4rem; }
h1 { margin: 0; font-size: 1.6rem; }
h2 { margin: 2.25rem 0 .5rem; font-size: 1.15rem; }
h1, h2, p { overflow-wrap: anywhere; }
p { margin: .5rem 0; max-width: 52rem; }
.muted { color: var(--muted); }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: .75rem; margin: 1rem 0; }
.figures div { padding: .7rem .9rem; border-radius: 6px; background: var(--panel); color: var(--muted); }
.figures strong { display: block; color: var(--text); font-size: 1.35rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--muted); font-weight: 600; }
tbody tr:hover { background: var(--panel); }
tbody + tbody { border-top: 2px solid var(--muted); }
.number { text-align: right; white-space: nowrap; }
svg text { fill: var(--muted); font-size: 12px; }
.chart { display: block; width: 100%; min-width: 46rem; }
@media (max-width: 60rem) { .chart text { font-size: 15px; } }
.chart .label { fill: var(--text); stroke: var(--page); stroke-width: 3px; paint-order: stroke; }
.chart .tip { fill: var(--text); fill-opacity: 0; }
.chart .tip:hover { fill-opacity: .15; }
)";

std::string cell_markup(std::string_view tag, const Column& column, std::string_view text) {
  return format("<{0}{1}>{2}</{0}>", tag, column.align == Align::kRight ? " class=\"number\"" : "", escape_html(text));
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string out;
  for (const char c : printable_lines(text)) {
    if (c == '&' || c == '<' || c == '>' || c == '"' || c == '\'') {
      out += format("&#{};", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out;
}

HtmlPage::HtmlPage(std::string_view title, std::string_view subtitle)
    : title_(escape_html(title)), style_(kStyle), body_(format("<h1>{}</h1>\n", title_)) {
  if (!subtitle.empty()) body_ += format("<p class=\"muted\">{}</p>\n", escape_html(subtitle));
}

void HtmlPage::add_heading(std::string_view text) { body_ += format("<h2>{}</h2>\n", escape_html(text)); }

void HtmlPage::add_paragraph(std::string_view text) { body_ += format("<p>{}</p>\n", escape_html(text)); }

void HtmlPage::add_figures(const std::vector<Figure>& figures) {
  body_ += "<div class=\"figures\">\n";
  for (const Figure& figure : figures) {
    body_ += format("<div><strong>{}</strong>{}</div>\n", escape_html(figure.value), escape_html(figure.label));
  }
  body_ += "</div>\n";
}

void HtmlPage::add_table(const Table& table) {
  body_ += "<div class=\"scroll\"><table>\n<thead><tr>";
  for (const Column& column : table.columns()) body_ += cell_markup("th", column, column.heading);
  body_ += "</tr></thead>\n<tbody>\n";
  for (const Table::Row& row : table.rows()) {
    if (row.empty()) {
      body_ += "</tbody><tbody>\n";
      continue;
    }
    body_ += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) body_ += cell_markup("td", table.columns()[i], row[i]);
    body_ += "</tr>\n";
  }
  body_ += "</tbody></table></div>\n";
}

void HtmlPage::add_data(std::string_view id, std::string_view json) {
  body_ += format("<script type=\"application/json\" id=\"{}\">", escape_html(id));
  // In JSON a "<" can only be inside a string, where "</script>" or "<!--" would change how the page is parsed.
  for (const char c : json) body_ += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  body_ += "</script>\n";
}

std::string HtmlPage::html() const {
  const std::string script = script_.empty() ? "" : format("<script>{}</script>\n", script_);
  return format("{}<title>{}</title>\n<style>{}</style>\n</head>\n<body>\n<main>\n{}</main>\n{}</body>\n</html>\n",
                kHead, title_, style_, body_, script);
}

}  // namespace thimble::report
