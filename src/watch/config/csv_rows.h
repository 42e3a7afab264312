// A CSV file as a spreadsheet saves it: RFC 4180, with the comma, semicolon or tab that its first line shows.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace thimble::watch {

// Gives each row that has anything in it, with the line on which it begins. Cells lose the blanks around them. Lines
// that begin with # are comments.
void read_csv_rows(std::string_view text, FunctionRef<void(std::span<const std::string> cells, std::size_t line)> take);

}  // namespace thimble::watch
