#include "heap/probe/record_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "heap/core/record_space.h"
#include "heap/probe/settings.h"

namespace thimble::heap {
namespace {

// Leaves room in a path for a file's name.
constexpr std::size_t kLongestVariable = PATH_MAX - 64;
constexpr std::size_t kLongestCommand = 4096;

// The program may clear or overwrite its environment, so this is a copy.
char variable[kLongestVariable];
Settings parsed;

void read_settings() {
  const char* const value = std::getenv(kSettingsVariable);
  if (value == nullptr || sizeof kSettingsVariable + std::strlen(value) >= sizeof variable) return;
  char* const copy = stpcpy(stpcpy(variable, kSettingsVariable), "=");
  const char* const end = stpcpy(copy, value);
  if (end - copy < 5) return;
  const char* const comma = std::from_chars(copy + 2, end, parsed.overhead_bytes).ptr;
  if (*comma != ',') return;
  parsed.stacks = copy[0] == '1';
  parsed.variable = variable;
  parsed.folder = comma + 1;
}

void copy_command_line(record::Header& header, std::size_t page_bytes) {
  if (!record::has_room<char>(header, header.text, kLongestCommand, page_bytes)) return;
  const long file = system_call(SYS_openat, AT_FDCWD, word("/proc/self/cmdline"), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const long bytes = system_call(SYS_read, file, word(record::items<char>(header, header.text)), kLongestCommand);
  system_call(SYS_close, file);
  if (bytes > 0) header.command_bytes = header.text.count = bytes;
}

}  // namespace

const Settings* probe_settings() {
  if (parsed.folder == nullptr) read_settings();
  return parsed.folder != nullptr ? &parsed : nullptr;
}

FileInFolder::FileInFolder(const Settings& settings, long pid, std::uint64_t time_ns, const char* ending) {
  char* end = stpcpy(stpcpy(path_, settings.folder), "/");
  end = stpcpy(std::to_chars(end, end + 20, pid).ptr, "-");
  stpcpy(std::to_chars(end, end + 20, time_ns).ptr, ending);
}

int FileInFolder::create() const {
  const long file = system_call(SYS_openat, AT_FDCWD, word(path_), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) system_call(SYS_fchmod, file, 0600);  // Whatever the program's umask.
  return static_cast<int>(file);
}

void FileInFolder::link_to(const char* target) const {
  system_call(SYS_symlinkat, word(target), AT_FDCWD, word(path_));
}

void FileInFolder::remove() const { system_call(SYS_unlinkat, AT_FDCWD, word(path_), 0); }

record::Header* create_record(const Settings& settings, std::uint32_t flags, std::size_t page_bytes) {
  record::Header first{};
  first.pid = getpid();
  first.parent_pid = getppid();
  first.start_ns = MonotonicClock::now_ns();
  first.overhead_bytes = settings.overhead_bytes;
  // A file left without a header tells the reader that a process went unmeasured.
  const int file = FileInFolder(settings, first.pid, first.start_ns, kRecordEnding).create();
  if (file < 0) return nullptr;
  long bytes = record::create(file, 0, first, flags, page_bytes);
  // Under a limit on file sizes, the totals alone may still fit.
  if (bytes == -EFBIG) bytes = record::create(file, 0, first, flags & ~record::kHasSites, page_bytes);
  auto* const header = static_cast<record::Header*>(bytes > 0 ? map_pages(bytes, MAP_SHARED, file) : nullptr);
  if (header == nullptr) system_call(SYS_ftruncate, file, 0);
  system_call(SYS_close, file);
  if (header == nullptr) return nullptr;
  // Reading ahead would bring holes into the resident set.
  advise_pages(header, bytes, MADV_RANDOM);
  advise_pages(header, bytes, MADV_DONTDUMP);
  copy_command_line(*header, page_bytes);
  return header;
}

}  // namespace thimble::heap
