#include "heap/proc/proc_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "heap/profile/record_folder.h"

namespace thimble::heap {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

std::string_view without_leading_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

std::uint64_t number_of(std::string_view text, int base) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

}  // namespace

std::string read_proc_file(pid_t pid, std::string_view name) {
  const std::string path = format("/proc/{}/{}", pid, name);
  if (access(format("/proc/{}", pid).c_str(), F_OK) != 0) fail("there is no process {}", pid);
  if (FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get() < 0 && errno == EACCES) {
    fail("no permission to read {}: be the process's user, or root", path);
  }
  return read_text_file(path, kGiB);
}

std::string read_proc_file_if_there(pid_t pid, std::string_view name) {
  const FileDescriptor file(open(format("/proc/{}/{}", pid, name).c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  for (char chunk[16 << 10];;) {
    const ssize_t count = read(file.get(), chunk, sizeof chunk);
    if (count <= 0) return count == 0 ? text : std::string();
    text.append(chunk, count);
  }
}

std::string_view field_of(std::string_view text, std::string_view name) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_until(line, ':') == name) return without_leading_blanks(line);
  }
  return {};
}

std::uint64_t number_field_of(std::string_view text, std::string_view name) {
  return number_of(field_of(text, name), 10);
}

std::vector<std::string> command_of(pid_t pid) {
  const std::string text = read_proc_file(pid, "cmdline");
  std::vector<std::string> words;
  for (std::string_view rest = text; !rest.empty();) words.emplace_back(take_until(rest, '\0'));
  while (!words.empty() && words.back().empty()) words.pop_back();
  return words;
}

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> threads;
  for (const std::string& name : names_in_folder(format("/proc/{}/task", pid)))
    threads.push_back(std::atoi(name.c_str()));
  return threads;
}

std::vector<pid_t> children_of(pid_t pid) {
  std::vector<pid_t> children;
  try {
    for (const pid_t thread : threads_of(pid)) {
      const std::string text = read_proc_file_if_there(pid, format("task/{}/children", thread));
      for (std::string_view rest = text; !rest.empty();)
        children.push_back(static_cast<pid_t>(number_of(take_until(rest, ' '), 10)));
    }
  } catch (const Error&) {
    return {};  // It has ended.
  }
  return children;
}

char state_of(pid_t pid, pid_t thread) {
  const FileDescriptor file(open(format("/proc/{}/task/{}/stat", pid, thread).c_str(), O_RDONLY | O_CLOEXEC));
  char buffer[256];
  const std::string_view text(buffer, std::max<ssize_t>(read(file.get(), buffer, sizeof buffer), 0));
  // The name before it may hold anything.
  const std::size_t name_end = text.rfind(')');
  return name_end != std::string_view::npos && name_end + 2 < text.size() ? text[name_end + 2] : '\0';
}

std::vector<Mapping> parse_mappings(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (line.substr(0, line.find(' ')).ends_with(':')) {
      if (mappings.empty()) continue;
      std::string_view& fields = mappings.back().fields;
      fields = {fields.empty() ? line.begin() : fields.begin(), line.end()};
      continue;
    }
    Mapping& mapping = mappings.emplace_back();
    mapping.begin = number_of(take_until(line, '-'), 16);
    mapping.end = number_of(take_until(line, ' '), 16);
    mapping.permissions = take_until(line, ' ');
    mapping.offset = number_of(take_until(line, ' '), 16);
    take_until(line, ' ');
    mapping.inode = number_of(take_until(line, ' '), 10);
    mapping.name = without_leading_blanks(line);
  }
  return mappings;
}

}  // namespace thimble::heap
