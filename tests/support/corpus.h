// Other people's models, pictures and reference answers. They are not part of the repository: tests look for them in
// $THIMBLE_SHARED, or else in the folder `shared` beside the checkout, and skip when they are absent.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace thimble::testing {

// The root of the checkout.
const char* source_folder();

// A file of the checkout, such as "scripts/demo".
inline std::string source_path(const std::string& relative) { return source_folder() + ("/" + relative); }

// Such as "memory/malloc_pairs.c".
inline std::string shared_path(const std::string& relative) {
  const char* folder = std::getenv("THIMBLE_SHARED");
  return (folder != nullptr && *folder != '\0' ? folder : source_path("../shared")) + "/" + relative;
}

// Such as "models/yolov5n.onnx".
inline std::string corpus_path(const std::string& relative) { return shared_path("corpus/" + relative); }

inline bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace thimble::testing

#define THIMBLE_SKIP_WITHOUT_SHARED(relative)                                 \
  if (!::thimble::testing::exists(::thimble::testing::shared_path(relative))) \
  GTEST_SKIP() << "needs " << ::thimble::testing::shared_path(relative) << "; set THIMBLE_SHARED if it is elsewhere"

#define THIMBLE_SKIP_WITHOUT_CORPUS() THIMBLE_SKIP_WITHOUT_SHARED("corpus")
