#include "video/plugin.h"

#include <dlfcn.h>
#include <unistd.h>

#include <climits>
#include <string_view>

#include "base/error.h"

namespace thimble::video {
namespace {

constexpr std::string_view kFileName = "thimble-ffmpeg.so";

std::string find_plugin() {
  char own_path[PATH_MAX];
  const ssize_t length = readlink("/proc/self/exe", own_path, sizeof own_path);
  if (length < 0) fail_with_errno("find", "thimble's own folder");
  const std::string_view program(own_path, static_cast<std::size_t>(length));
  const std::string_view folder = program.substr(0, program.rfind('/'));
  std::string path = format("{}/{}", folder, kFileName);
  if (access(path.c_str(), F_OK) != 0) {
    fail("video, WebP, BMP and TIFF need {}, which is not in {}; it is built only where FFmpeg's headers are installed",
         kFileName, folder);
  }
  return path;
}

const Plugin& open_plugin() {
  void* library = dlopen(find_plugin().c_str(), RTLD_LAZY | RTLD_LOCAL);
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
