// One HTML file that needs nothing else: its policy forbids the browser to fetch anything.
// It follows the reader's light or dark setting, so take colours from these CSS variables:
//   --page --panel --text --muted --line --accent --warning, and --series-0 to --series-7 for charts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/table.h"

namespace thimble::report {

// `text`, safe between tags and inside a quoted attribute.
std::string escape_html(std::string_view text);

// A headline number.
struct Figure {
  std::string value;
  std::string label;
};

class HtmlPage {
 public:
  explicit HtmlPage(std::string_view title, std::string_view subtitle = {});

  // These take any text, and escape it.
  void add_heading(std::string_view text);
  void add_paragraph(std::string_view text);
  void add_figures(const std::vector<Figure>& figures);
  void add_table(const Table& table);
  // A JSON document for scripts: JSON.parse(document.getElementById(id).textContent).
  void add_data(std::string_view id, std::string_view json);

  // These take our own source. Put users' text into markup through escape_html(), and never into the other two.
  void add_markup(std::string_view html) { body_ += html; }
  void add_style(std::string_view css) { style_ += css; }
  void add_script(std::string_view javascript) { script_ += javascript; }

  std::string html() const;

 private:
  std::string title_;
  std::string style_;
  std::string body_;
  std::string script_;
};

}  // namespace thimble::report
