#include "cli/cow/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "elf/file_kind.h"

namespace thimble::cli {
namespace {

constexpr std::size_t kLongestList = 64 * kMiB;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

constexpr std::string_view kBlanks = " \t";

// Blanks around a path were typed by accident, unless there is such a file.
std::string as_meant(std::string_view path) {
  if (access(std::string(path).c_str(), F_OK) != 0) {
    path.remove_prefix(path.find_first_not_of(kBlanks));
    path = path.substr(0, path.find_last_not_of(kBlanks) + 1);
  }
  return std::string(path);
}

void add_paths(std::string_view list, std::string_view source, std::vector<std::string>& paths) {
  const elf::FileKind kind = elf::identify(std::as_bytes(std::span(list)));
  if (kind == elf::FileKind::kElf || kind == elf::FileKind::kArchive) {
    fail("{} should list paths, but holds a binary; give that file's path instead", source);
  }
  if (list.starts_with("\xFF\xFE") || list.starts_with("\xFE\xFF")) fail("{} is in UTF-16; save it as UTF-8", source);
  if (list.starts_with(kByteOrderMark)) list.remove_prefix(kByteOrderMark.size());
  const bool zero_separated = list.find('\0') != std::string_view::npos;
  const std::string_view separators = zero_separated ? std::string_view("\0", 1) : "\r\n";
  const std::size_t before = paths.size();
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find_first_of(separators, start), list.size());
    const std::string_view path = list.substr(start, end - start);
    if (path.find_first_not_of(kBlanks) != std::string_view::npos) paths.push_back(as_meant(path));
    start = end + 1;
  }
  if (paths.size() == before) fail("{} lists no files", source);
}

}  // namespace

std::vector<std::string> expand_path_lists(const std::vector<std::string>& arguments) {
  std::vector<std::string> paths;
  for (const std::string& argument : arguments) {
    if (argument == "-") {
      add_paths(read_text(STDIN_FILENO, "standard input", kLongestList), "standard input", paths);
    } else if (argument.starts_with('@')) {
      add_paths(read_text_file(argument.substr(1), kLongestList), argument.substr(1), paths);
    } else {
      paths.push_back(argument);
    }
  }
  return paths;
}

}  // namespace thimble::cli
