#include "pipeline/plate_models.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <string_view>

#include "base/error.h"

namespace thimble::pipeline {
namespace {

// From the build folder, bin/, lib/ or lib/x86_64-linux-gnu/.
constexpr int kMostLevelsUp = 2;

std::string own_file() {
  Dl_info ignored{};
  void* found = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &ignored, &found, RTLD_DL_LINKMAP);
  const auto* object = static_cast<const link_map*>(found);
  const bool is_library = object != nullptr && *object->l_name != '\0';
  char path[PATH_MAX];
  if (realpath(is_library ? object->l_name : "/proc/self/exe", path) == nullptr)
    fail_with_errno("find", "thimble's own folder");
  return path;
}

std::string find_model(std::string_view name) {
  const std::string file = own_file();
  std::string_view folder = file;
  for (int level = 0; level <= kMostLevelsUp && !folder.empty(); ++level) {
    folder = folder.substr(0, folder.rfind('/'));
    std::string path = format("{}/share/thimble/models/{}", folder, name);
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  fail("the built-in model {} is missing; it belongs in share/thimble/models, under the same prefix as {}", name, file);
}

}  // namespace

std::string built_in_plate_detector() { return find_model("plate-detector.onnx"); }
std::string built_in_plate_reader() { return find_model("plate-reader.onnx"); }

}  // namespace thimble::pipeline
