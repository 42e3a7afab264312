#include <cstdlib>

#include "base/error.h"
#include "base/installation.h"
#include "cli/doctor/findings.h"
#include "elf/dependencies.h"
#include "video/builds.h"
#include "video/plugin.h"

namespace thimble::cli {
namespace {

struct Part {
  const char* purpose;
  std::string_view file;
  const PluginFile* video = nullptr;
};

// Those that a build or a package can lack.
constexpr Part kOptionalParts[] = {{"budgets under 16M", "thimble-static"},
                                   {"video, system's FFmpeg", video::kSystemPlugin.name, &video::kSystemPlugin},
                                   {"video, lean FFmpeg", video::kLeanPlugin.name, &video::kLeanPlugin},
                                   {"TIFF", "thimble-tiff"},
                                   {"WebP", "thimble-webp"},
                                   {"HEIC and AVIF", "thimble-heif"},
                                   {"serve", "thimble-serve"},
                                   {"watch", "thimble-watch"},
                                   {"mem", "thimble-mem"},
                                   {"GPU", "thimble-cuda.so"}};

Finding look_at(const Part& part) {
  std::string path;
  try {
    path = installed_file(kHelperFolder, part.file);
  } catch (const Error&) {
    return {part.purpose, "not installed"};
  }
  return found_apart(part.purpose, [&]() -> std::string {
    const char* library_path = std::getenv("LD_LIBRARY_PATH");
    std::string missing;
    for (const elf::MissingLibrary& library :
         elf::find_dependencies(path, library_path != nullptr ? library_path : "").missing)
      missing += (missing.empty() ? "" : ", ") + library.name;
    if (!missing.empty()) fail("{} lacks {}", path, missing);
    if (part.video == nullptr) return "installed";
    return format("FFmpeg {}", static_cast<const video::Plugin*>(load_plugin_entry(*part.video))->ffmpeg_version());
  });
}

}  // namespace

Findings installed_parts() {
  Findings findings;
  for (const Part& part : kOptionalParts) findings.push_back(look_at(part));
  return findings;
}

}  // namespace thimble::cli
