// Where the frame loop's words go. A front end decides how they look, and what a failure means for its exit status.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace thimble::streams {

class Reporter {
 public:
  virtual ~Reporter() = default;

  virtual void note(std::string_view message) = 0;
  virtual void warn(std::string_view message) = 0;
  // A file's frame has been dealt with. `length` is the number of frames that the file says it has, or 0.
  virtual void show_frame(std::int64_t /*number*/, std::int64_t /*length*/) {}
  // If `work` throws an Error, this reports it as that of `source` and returns false.
  virtual bool attempt(const std::string& source, FunctionRef<void()> work) = 0;
};

}  // namespace thimble::streams
