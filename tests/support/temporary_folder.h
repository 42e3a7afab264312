#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace thimble::testing {

// A new empty folder, removed with all that is in it on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string path(std::string_view relative) const { return path_ + "/" + std::string(relative); }

  // Makes the folders above the file too, and returns its path.
  std::string write(std::string_view relative, std::string_view content) const;

  // The names directly inside the folder `relative`, sorted.
  std::vector<std::string> list(std::string_view relative = ".") const;

 private:
  std::string path_;
};

// The whole of a file, text or not. Throws if it cannot be read.
std::string read_file(const std::string& path);

}  // namespace thimble::testing
