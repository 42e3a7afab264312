#include "media/picture_list.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/paths.h"
#include "media/source_kind.h"

namespace thimble::media {
namespace {

// A damaged picture has no signature, and must be reported rather than skipped.
bool is_picture(const std::string& path, bool takes_video) {
  const bool is_named_so = has_picture_extension(path) || (takes_video && has_video_extension(path));
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return is_named_so;
  return S_ISREG(status.st_mode) && (is_named_so || has_picture_signature(path));
}

// The entry tells even in a folder that can be listed but not entered. Some file systems leave it blank.
bool is_folder_itself(const dirent& entry, const std::string& path) {
  if (entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Removes the digits that `text` begins with, and returns them without leading zeros.
std::string_view take_number(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};

}  // namespace

bool is_naturally_before(std::string_view a, std::string_view b) {
  const bool is_before_if_equal = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view first = take_number(a);
      const std::string_view second = take_number(b);
      if (first.size() != second.size()) return first.size() < second.size();
      if (first != second) return first < second;
    } else {
      if (a[0] != b[0]) return a < b;
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? is_before_if_equal : a.empty();
}

std::size_t PictureList::add(const std::string& source, bool is_recursive, bool takes_video,
                             std::vector<std::string>* warnings) {
  const std::size_t before = size();
  if (is_folder(source)) {
    add_folder(source, is_recursive, takes_video, warnings);
  } else {
    const std::string_view base = file_name(source);
    entries_.push_back({keep(source.substr(0, source.size() - base.size())), keep(base)});
  }
  return size() - before;
}

std::string PictureList::path(std::size_t index) const {
  return join_path(&text_[entries_[index].folder_offset], name(index));
}

std::string PictureList::describe_skipped(bool takes_video) const {
  if (skipped_ == 0) return {};
  if (skipped_ == 1)
    return format("skipped 1 file that is no picture{}: {}", takes_video ? " or video" : "", first_skipped_);
  return format("skipped {} files that are no pictures{}, such as {}", skipped_, takes_video ? " or videos" : "",
                first_skipped_);
}

void PictureList::shrink() {
  text_.shrink_to_fit();
  entries_.shrink_to_fit();
}

std::uint32_t PictureList::keep(std::string_view text) {
  const auto offset = checked_cast<std::uint32_t>(text_.size());
  text_.append(text).push_back('\0');
  return offset;
}

void PictureList::add_folder(const std::string& folder, bool is_recursive, bool takes_video,
                             std::vector<std::string>* warnings) {
  std::unique_ptr<DIR, CloseFolder> stream(opendir(folder.c_str()));
  if (!stream) fail_with_errno("read the folder", folder);
  const std::uint32_t folder_offset = keep(folder);
  const auto first = static_cast<std::ptrdiff_t>(size());
  std::vector<std::string> subfolders;
  for (errno = 0; const dirent* entry = readdir(stream.get()); errno = 0) {
    if (entry->d_name[0] == '.') continue;
    std::string entry_path = join_path(folder, entry->d_name);
    if (is_picture(entry_path, takes_video)) {
      entries_.push_back({folder_offset, keep(entry->d_name)});
    } else if (is_recursive && is_folder_itself(*entry, entry_path)) {
      subfolders.push_back(std::move(entry_path));
    } else if (entry->d_type != DT_DIR && !is_folder(entry_path)) {
      if (skipped_++ == 0 || is_naturally_before(entry_path, first_skipped_)) first_skipped_ = std::move(entry_path);
    }
  }
  if (errno != 0) fail_with_errno("read the folder", folder);
  stream.reset();

  std::sort(entries_.begin() + first, entries_.end(),
            [&](Entry a, Entry b) { return is_naturally_before(name(a), name(b)); });
  std::ranges::sort(subfolders, is_naturally_before);
  for (const std::string& subfolder : subfolders) {
    try {
      add_folder(subfolder, true, takes_video, warnings);
    } catch (const Error& error) {
      if (warnings == nullptr) throw;
      warnings->emplace_back(error.what());
    }
  }
}

}  // namespace thimble::media
