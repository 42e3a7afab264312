#include "onnx/model_files.h"

#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::onnx {
namespace {

std::string follow_links(const std::string& path) {
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) == nullptr) fail_with_errno("open the model's external data file", path);
  return resolved;
}

bool is_plain_relative_path(const std::string& location) {
  return !location.empty() && location.front() != '/' && location.find('\0') == std::string::npos &&
         ("/" + location + "/").find("/../") == std::string::npos;
}

[[noreturn]] void fail_outside_folder(const std::string& location) {
  fail("its external data, \"{}\", is outside the model's folder; thimble reads weights only from there", location);
}

}  // namespace

FilePtr ModelFiles::open_external(const std::string& location) {
  if (model_->is_in_memory()) {
    fail("it keeps weights in another file, \"{}\", so it must be loaded from its own file, not from memory", location);
  }
  if (!is_plain_relative_path(location)) fail_outside_folder(location);
  const std::string folder = folder_of(model_->path());
  const std::string path = follow_links(join_path(folder, location));
  // Download caches link both the model and its data into one store, so the model's real folder counts as its own.
  const auto is_in = [&](const std::string& parent) { return path.starts_with(join_path(parent, "")); };
  if (!is_in(folder_of(follow_links(model_->path()))) && !is_in(follow_links(folder))) fail_outside_folder(location);

  for (const FilePtr& file : external_) {
    if (file->path() == path) return file;
  }
  return external_.emplace_back(std::make_shared<InputFile>(path, InputFile::Changes::refused));
}

}  // namespace thimble::onnx
