// Where the service's words go.
#pragma once

#include <string_view>

namespace thimble::watch {

// Each may be called from any thread, and must not throw.
struct Log {
  void (*note)(std::string_view message) = nullptr;
  void (*warn)(std::string_view message) = nullptr;
};

}  // namespace thimble::watch
