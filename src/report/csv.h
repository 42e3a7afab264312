// CSV quoted as in RFC 4180, with text that a spreadsheet will not run as a formula.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace thimble::report {

class CsvWriter {
 public:
  // Appends to `out`, which the caller may print and clear at any time.
  explicit CsvWriter(std::string& out) : out_(out) {}

  // Text that starts like a formula gets an apostrophe in front. Control characters are spelled out.
  CsvWriter& cell(std::string_view text);
  template <std::integral T>
  CsvWriter& cell(T number) {
    return append(std::to_string(number));
  }
  CsvWriter& cell(double number);
  void end_row();

  template <class... Cells>
  void row(const Cells&... cells) {
    (cell(cells), ...);
    end_row();
  }

 private:
  CsvWriter& append(std::string_view field);

  std::string& out_;
  bool has_cell_ = false;
};

}  // namespace thimble::report
