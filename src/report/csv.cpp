#include "report/csv.h"

#include <cmath>

#include "base/format.h"
#include "report/text.h"

namespace thimble::report {
namespace {

bool starts_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first != std::string_view::npos && first == text.find_first_of("=+-@");
}

}  // namespace

CsvWriter& CsvWriter::cell(std::string_view text) {
  std::string plain = printable(text);
  if (starts_like_formula(plain)) plain.insert(0, 1, '\'');
  // Spreadsheets in much of Europe split at semicolons.
  if (plain.find_first_of(",;\"") == std::string::npos) return append(plain);
  std::string quoted(1, '"');
  for (const char c : plain) quoted.append(c == '"' ? 2 : 1, c);
  quoted += '"';
  return append(quoted);
}

CsvWriter& CsvWriter::cell(double number) { return append(std::isfinite(number) ? format("{}", number) : ""); }

void CsvWriter::end_row() {
  out_ += '\n';
  has_cell_ = false;
}

CsvWriter& CsvWriter::append(std::string_view field) {
  if (has_cell_) out_ += ',';
  out_ += field;
  has_cell_ = true;
  return *this;
}

}  // namespace thimble::report
