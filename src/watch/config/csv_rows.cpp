#include "watch/config/csv_rows.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace thimble::watch {
namespace {

constexpr std::size_t kMostColumns = 256;

std::string trimmed(std::string_view cell) {
  for (bool has_shrunk = true; has_shrunk;) {
    const std::size_t size = cell.size();
    for (const std::string_view blank : {" ", "\t", "\u00A0", "\u200B"}) {
      if (cell.starts_with(blank)) cell.remove_prefix(blank.size());
      if (cell.ends_with(blank)) cell.remove_suffix(blank.size());
    }
    has_shrunk = cell.size() < size;
  }
  return std::string(cell);
}

class Rows {
 public:
  explicit Rows(std::string_view text) : rest_(text) {}

  // False at the end.
  bool next(std::vector<std::string>& cells, std::size_t& line) {
    for (std::string first; !rest_.empty() && ((first = trimmed(this_line())).empty() || is_remark(first));) {
      if (first.starts_with("sep=")) separator_ = this_line().back();
      rest_.remove_prefix(this_line().size());
      skip_break();
    }
    if (rest_.empty()) return false;
    if (separator_ == 0) find_separator();
    line = line_;
    cells = {cell(line)};
    while (rest_.starts_with(separator_)) {
      if (cells.size() == kMostColumns) fail("line {} has more than {} columns", line, kMostColumns);
      rest_.remove_prefix(1);
      cells.push_back(cell(line));
    }
    skip_break();
    return true;
  }

 private:
  std::string_view this_line() const { return rest_.substr(0, rest_.find_first_of("\r\n")); }
  // Excel names its separator in a line of its own.
  bool is_remark(std::string_view line) const {
    return line.starts_with('#') || (line_ == 1 && line.starts_with("sep=") && line.size() <= 5);
  }

  void skip_break() {
    rest_.remove_prefix(std::min<std::size_t>(rest_.starts_with("\r\n") ? 2 : 1, rest_.size()));
    ++line_;
  }

  // The first that is outside quotes.
  void find_separator() {
    bool is_quoted = false;
    for (const char character : this_line()) {
      is_quoted = is_quoted != (character == '"');
      if (separator_ == 0 && !is_quoted && (character == ',' || character == ';' || character == '\t'))
        separator_ = character;
    }
    if (separator_ == 0) separator_ = ',';
  }

  std::string cell(std::size_t line) {
    std::string text;
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    while (rest_.starts_with('"')) {
      const std::size_t end = rest_.find('"', 1);
      if (end == std::string_view::npos) fail("line {} opens a quote that is never closed", line);
      text += rest_.substr(1, end - 1);
      line_ += std::ranges::count(rest_.substr(0, end), '\n');
      rest_.remove_prefix(end + 1);
      if (rest_.starts_with('"')) text += '"';
    }
    const char ends[] = {separator_, '\r', '\n'};
    const std::string_view plain = rest_.substr(0, rest_.find_first_of(std::string_view(ends, sizeof ends)));
    rest_.remove_prefix(plain.size());
    return trimmed(text += plain);
  }

  std::string_view rest_;
  std::size_t line_ = 1;
  char separator_ = 0;
};

}  // namespace

void read_csv_rows(std::string_view text, FunctionRef<void(std::span<const std::string>, std::size_t)> take) {
  Rows rows(text);
  std::vector<std::string> cells;
  for (std::size_t line = 0; rows.next(cells, line);) {
    if (std::ranges::any_of(cells, [](const std::string& cell) { return !cell.empty(); })) take(cells, line);
  }
}

}  // namespace thimble::watch
