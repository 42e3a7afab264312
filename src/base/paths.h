// File names and folders, without the code pages of <filesystem>.
#pragma once

#include <string>
#include <string_view>

namespace thimble {

// Of "a/b.c.JPG", these are "b.c.JPG", "b.c" and "jpg".
std::string_view file_name(std::string_view path);
std::string_view file_stem(std::string_view path);
std::string lower_case_extension(std::string_view path);

// "a" of "a/b", "." of "b" and "/" of "/b".
std::string folder_of(const std::string& path);

// The absolute path with links followed, or `path` itself if there is no such file.
std::string real_path(const std::string& path);

// Only ASCII letters change.
std::string lower_case(std::string_view text);

std::string join_path(std::string_view folder, std::string_view name);

// Both follow links. A terminal, pipe or other device is the same as nothing, since writing to it loses no data.
bool is_folder(const std::string& path);
bool is_same_file(const std::string& a, const std::string& b);

// Makes the folder and any missing above it.
void make_folders(const std::string& path);

}  // namespace thimble
