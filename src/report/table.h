// Rows of text in aligned columns. One table serves the terminal and, through HtmlPage, the browser.
#pragma once

#include <string>
#include <vector>

namespace thimble::report {

enum class Align { kLeft, kRight };

struct Column {
  std::string heading;
  Align align = Align::kLeft;
};

class Table {
 public:
  // An empty row is a rule.
  using Row = std::vector<std::string>;

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // Cells may hold any bytes. Those missing at the end are blank.
  void add_row(Row cells);
  // A line across the table, as above totals.
  void add_rule() { rows_.emplace_back(); }

  const std::vector<Column>& columns() const { return columns_; }
  const std::vector<Row>& rows() const { return rows_; }
  bool empty() const { return rows_.empty(); }

  // The same without the columns in which every cell is blank.
  Table without_blank_columns() const;

  // Lines for a terminal, `indent` spaces in. The line of headings is left out if they are all empty.
  std::string text(int indent = 0) const;

 private:
  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

}  // namespace thimble::report
