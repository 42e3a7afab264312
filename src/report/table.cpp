#include "report/table.h"

#include <algorithm>

#include "base/error.h"
#include "report/text.h"

namespace thimble::report {
namespace {

constexpr std::size_t kGap = 2;
// A last column of long C++ names would otherwise make rules wrap many times.
constexpr std::size_t kLongestRule = 40;

}  // namespace

void Table::add_row(Row cells) {
  THIMBLE_CHECK(cells.size() <= columns_.size());
  cells.resize(columns_.size());
  rows_.push_back(std::move(cells));
}

Table Table::without_blank_columns() const {
  Table result(std::vector<Column>{});
  result.rows_.resize(rows_.size());
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const auto blank = [&](const Row& row) { return row.empty() || row[column].empty(); };
    if (std::all_of(rows_.begin(), rows_.end(), blank)) continue;
    result.columns_.push_back(columns_[column]);
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      if (!rows_[row].empty()) result.rows_[row].push_back(rows_[row][column]);
    }
  }
  return result;
}

std::string Table::text(int indent) const {
  Row headings;
  for (const Column& column : columns_) headings.push_back(column.heading);
  std::vector<const Row*> lines;
  if (headings != Row(headings.size())) lines.push_back(&headings);
  for (const Row& row : rows_) lines.push_back(&row);

  std::vector<std::size_t> widths(columns_.size());
  for (const Row* row : lines) {
    for (std::size_t i = 0; i < row->size(); ++i) widths[i] = std::max(widths[i], display_width(printable((*row)[i])));
  }

  std::string out;
  for (const Row* row : lines) {
    std::string line(static_cast<std::size_t>(indent), ' ');
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::size_t rule = i + 1 == widths.size() ? std::min(widths[i], kLongestRule) : widths[i];
      const std::string cell = row->empty() ? std::string(rule, '-') : printable((*row)[i]);
      const std::size_t padding = widths[i] - display_width(cell);
      const bool right = columns_[i].align == Align::kRight;
      line.append(right ? padding : 0, ' ').append(cell).append(right ? kGap : kGap + padding, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out.append(line).push_back('\n');
  }
  return out;
}

}  // namespace thimble::report
