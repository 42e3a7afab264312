#pragma once

#include <string>

namespace thimble::heap {

// A symbol of C, C++ or Rust as its programmer wrote it. The compiler's copies of a function, such as
// "parse.constprop.0" and "parse() [clone .cold]", are still that function.
std::string function_name(const char* symbol);

}  // namespace thimble::heap
