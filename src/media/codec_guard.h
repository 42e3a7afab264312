// libjpeg and libpng report an error by calling a function that must not return, and exceptions may not cross their
// C frames. A guard jumps back over those frames and throws from C++.
#pragma once

#include <csetjmp>
#include <exception>
#include <string>

#include "base/error.h"

namespace thimble::media {

class CodecGuard {
 public:
  // `call` must hold nothing that has a destructor while it is inside the library.
  template <class Call>
  void run(const Call& call) {
    // After an error the library's state is undefined.
    if (!message_.empty()) throw Error(message_);
    if (setjmp(return_point_) != 0) throw Error(message_);
    call();
  }

  // For the library's callbacks: ends run() with this message.
  template <class... Args>
  [[noreturn]] void abandon(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    message_ = format_arguments(pattern, fmt::make_format_args(arguments...));
    std::longjmp(return_point_, 1);
  }

  // For the library's callbacks: calls C++ code, and passes what it throws on to run().
  template <class Call>
  void call_out(const Call& call) {
    try {
      call();
      return;
    } catch (const std::exception& error) {
      message_ = error.what();
    }
    std::longjmp(return_point_, 1);
  }

 private:
  std::jmp_buf return_point_{};
  std::string message_;
};

}  // namespace thimble::media
