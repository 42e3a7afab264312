// Another process, as /proc shows it. See proc(5).
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace thimble::heap {

// Such as "status". Throws if there is no such process, or the file may not be read.
std::string read_proc_file(pid_t pid, std::string_view name);

// Empty instead of throwing: for a process that may end at any moment.
std::string read_proc_file_if_there(pid_t pid, std::string_view name);

// What follows "name:" on its line, without the blanks before it. Empty if there is no such line.
std::string_view field_of(std::string_view text, std::string_view name);
// The number that opens it, or 0.
std::uint64_t number_field_of(std::string_view text, std::string_view name);

std::vector<std::string> command_of(pid_t pid);
std::vector<pid_t> threads_of(pid_t pid);
// Those that have ended and not been waited for too. None on a kernel built without the list.
std::vector<pid_t> children_of(pid_t pid);
// 'R' for running, 'Z' for ended, and so on; 0 if it is gone.
char state_of(pid_t pid, pid_t thread);

struct Mapping {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::string permissions;  // Such as "r-xp".
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  std::string name;
  std::string_view fields;  // Its further lines in smaps.
};

// Of the text of maps or smaps, which must outlive the result.
std::vector<Mapping> parse_mappings(std::string_view text);

}  // namespace thimble::heap
