#include "video/builds.h"

#include <cstdlib>

#include "base/error.h"
#include "base/installation.h"

namespace thimble::video {
namespace {

// "lean", "system", or empty for whichever suits.
std::string_view forced_build() {
  const char* const variable = std::getenv("THIMBLE_FFMPEG");
  const std::string_view name = variable != nullptr ? variable : "";
  if (!name.empty() && name != "lean" && name != "system")
    fail("THIMBLE_FFMPEG must be lean or system, not \"{}\"", name);
  return name;
}

bool is_installed(const PluginFile& file) {
  try {
    installed_file(kHelperFolder, file.name);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool starts_with_lean_plugin() { return forced_build().empty() ? is_installed(kLeanPlugin) : forced_build() == "lean"; }

bool may_fall_back_on_system_plugin() { return forced_build().empty() && is_installed(kSystemPlugin); }

}  // namespace thimble::video
