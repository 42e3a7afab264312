#include "support/temporary_folder.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"

namespace thimble::testing {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() : path_((fs::temp_directory_path() / "thimble-test-XXXXXX").string()) {
  if (mkdtemp(path_.data()) == nullptr) fail_with_errno("create", path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TemporaryFolder::write(std::string_view relative, std::string_view content) const {
  std::string file = path(relative);
  fs::create_directories(fs::path(file).parent_path());
  write_file_atomically(file, content);
  return file;
}

std::vector<std::string> TemporaryFolder::list(std::string_view relative) const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path(relative))) names.push_back(entry.path().filename().string());
  std::sort(names.begin(), names.end());
  return names;
}

std::string read_file(const std::string& path) { return read_text_file(path, kGiB); }

}  // namespace thimble::testing
