#include "video/plugin.h"

#include <dlfcn.h>

#include <string_view>

#include "base/error.h"
#include "base/installation.h"

namespace thimble::video {
namespace {

constexpr std::string_view kFileName = "thimble-ffmpeg.so";
constexpr std::string_view kAdvice =
    "video, WebP, BMP and TIFF need it: install thimble-video, or build where FFmpeg's headers are installed";

const Plugin& open_plugin() {
  void* library = dlopen(installed_file(kHelperFolder, kFileName, kAdvice).c_str(), RTLD_LAZY | RTLD_LOCAL);
  const auto* plugin = library != nullptr ? static_cast<const Plugin*>(dlsym(library, "thimble_plugin")) : nullptr;
  if (plugin == nullptr) fail("cannot load FFmpeg: {}", dlerror());
  if (std::string_view(plugin->version) != THIMBLE_VERSION) {
    fail("{} belongs to thimble {}, and this is {}", kFileName, plugin->version, THIMBLE_VERSION);
  }
  return *plugin;
}

}  // namespace

const Plugin& load_plugin() {
  static const Plugin& plugin = open_plugin();
  return plugin;
}

void require(const Outcome& outcome) {
  if (outcome.status == Status::done || outcome.status == Status::ended) return;
  if (outcome.status == Status::over_budget) throw AllowanceError(outcome);
  throw Error(outcome.cause);
}

}  // namespace thimble::video
