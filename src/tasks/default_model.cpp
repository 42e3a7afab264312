#include "tasks/default_model.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "base/helper_program.h"
#include "base/paths.h"

namespace thimble::tasks {
namespace {

constexpr char kRelease[] = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0";
constexpr char kFileName[] = "yolox_nano.onnx";
constexpr char kSha256[] = "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d";
// With part of the checksum in the name, a release that pins another file does not take this one for it.
constexpr char kCachedName[] = "yolox_nano-c789161e.onnx";

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string cache_folder() {
  // The XDG specification says to ignore a relative path.
  const std::string_view cache = environment("XDG_CACHE_HOME");
  if (cache.starts_with('/')) return join_path(cache, "thimble");
  if (environment("HOME").empty()) fail("neither XDG_CACHE_HOME nor HOME is set");
  return join_path(environment("HOME"), ".cache/thimble");
}

void download(const std::string& path, TakeNote note) {
  const std::string_view mirror = environment("THIMBLE_MODEL_MIRROR");
  const std::string url = join_path(mirror.empty() ? kRelease : mirror, kFileName);
  if (isatty(STDERR_FILENO) != 0) note("Downloading the default model, YOLOX-Nano (3.5 MiB)...");
  const std::string arguments[] = {"--sha256", kSha256, "--max-size", "16M", "--output", path, "--", url};
  if (const auto problem = run_helper("fetch", arguments)) fail("{}: {}", url, *problem);
  note(format("Saved the default model (YOLOX-Nano by Megvii, Apache-2.0) as {}", path));
}

}  // namespace

std::string default_model_path(TakeNote note, std::string_view how) {
  try {
    const std::string folder = cache_folder();
    std::string path = join_path(folder, kCachedName);
    if (access(path.c_str(), F_OK) != 0) {
      make_folders(folder);
      download(path, note);
    }
    return path;
  } catch (const Error& error) {
    fail("cannot get the default model ({}); name a model of your own{}", error.what(), how);
  }
}

}  // namespace thimble::tasks
