// Reads the Python literals that str() writes: the class names in ONNX metadata, and the header of a .npy file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace thimble::media {

// Each method skips white space first, and throws with the position if the text is not as expected.
class PythonLiteral {
 public:
  explicit PythonLiteral(std::string_view text) : text_(text) {}

  // The next character, or 0 at the end.
  char peek();
  void expect(char character);
  void expect_end();

  // A string in either quote, as UTF-8, or a bare word such as 12 or True.
  std::string scalar();

  // A dict, list or tuple: `read_item` reads what is between the commas.
  void items(FunctionRef<void()> read_item);

 private:
  [[noreturn]] void fail_expecting(std::string_view what) const;
  std::string quoted();
  void append_escape(std::string& out);
  char32_t hex_digits(int count);

  std::string_view text_;
  std::size_t position_ = 0;
};

// A whole number from 0 to `highest`. Throws, calling it `what`, on anything else.
std::int64_t parse_count(std::string_view text, std::int64_t highest, std::string_view what);

}  // namespace thimble::media
