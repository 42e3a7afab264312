#include "heap/profile/record_folder.h"

#include <dirent.h>
#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "heap/core/record_layout.h"
#include "heap/probe/settings.h"
#include "heap/profile/combined_peaks.h"
#include "heap/profile/record_reader.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

struct FolderEntry {
  std::string path;
  std::uint32_t pid;
  std::uint64_t time_ns;
};

// Oldest first.
std::vector<FolderEntry> entries_ending(const std::string& folder, const char* ending) {
  std::vector<FolderEntry> entries;
  for (const std::string& name : names_in_folder(folder)) {
    if (!name.ends_with(ending)) continue;
    char* dash = nullptr;
    const auto pid = static_cast<std::uint32_t>(std::strtoul(name.c_str(), &dash, 10));
    entries.push_back({folder + "/" + name, pid, std::strtoull(dash + 1, nullptr, 10)});
  }
  std::sort(entries.begin(), entries.end(),
            [](const FolderEntry& a, const FolderEntry& b) { return a.time_ns < b.time_ns; });
  return entries;
}

std::string find_on_path(const std::string& program) {
  const char* const variable = std::getenv("PATH");
  if (program.find('/') != std::string::npos || variable == nullptr) return program;
  const std::string folders = variable;
  for (std::size_t begin = 0, end = 0; begin < folders.size(); begin = end + 1) {
    end = std::min(folders.find(':', begin), folders.size());
    std::string path = folders.substr(begin, end - begin) + "/" + program;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return program;
}

// Empty if the file gives no reason.
std::string reason_in_file(const InputFile& file) {
  Elf64_Ehdr header{};
  file.read_some(0, std::as_writable_bytes(std::span(&header, 1)));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "it is a 32-bit program";
  std::vector<Elf64_Phdr> segments(header.e_phnum);
  file.read(header.e_phoff, std::as_writable_bytes(std::span(segments)));
  const bool has_loader = std::any_of(segments.begin(), segments.end(),
                                      [](const Elf64_Phdr& segment) { return segment.p_type == PT_INTERP; });
  return has_loader ? "" : "it is linked statically";
}

class Assembler {
 public:
  explicit Assembler(SymbolFiles& files) : symbolizer_(profile_, files) { profile_.route = "run"; }

  void add_record(const std::string& path) {
    const InputFile file(path);
    const auto read = [&](std::uint64_t offset, std::span<std::byte> out) { file.read(offset, out); };
    const auto locate = [&](const CodePlace& place) { return symbolizer_.locate(place); };
    Record record = read_record({path, file.size(), read}, locate);
    if (!record.process.forked) latest_start_ns_[record.process.pid] = record.process.start_ns;
    profile_.combined.resident_bytes = std::max(profile_.combined.resident_bytes, record.combined_resident_bytes);
    for (const std::string& gap : record.unmeasured) add_unmeasured(gap);
    if ((record.flags & record::kHasSites) == 0) note("Call sites: none were recorded.");
    for (const std::string& gap : record.not_seen) note(gap);
    if (profile_.processes.empty()) profile_.subject = record.process.command_line();
    profile_.overhead_bytes = record.overhead_bytes;
    profile_.processes.push_back(std::move(record.process));
  }

  void add_launch(const FolderEntry& launch) {
    if (latest_start_ns_[launch.pid] >= launch.time_ns) return;
    char target[PATH_MAX];
    const std::string program(target, std::max<ssize_t>(readlink(launch.path.c_str(), target, sizeof target), 0));
    add_unmeasured(format("{}, which was started but not measured: {}.", program, why_unmeasured(program)));
  }

  void note(const std::string& gap) {
    if (noted_.insert(gap).second) profile_.not_seen.push_back(gap);
  }

  void add_unmeasured(const std::string& gap) { profile_.add_unmeasured(gap); }

  Profile finish() {
    if (!profile_.processes.empty()) note(usual_gap(profile_));
    combine_peaks(profile_);
    return std::move(profile_);
  }

 private:
  Profile profile_;
  Symbolizer symbolizer_;
  std::map<std::uint32_t, std::uint64_t> latest_start_ns_;
  std::set<std::string> noted_;
};

}  // namespace

std::vector<std::string> names_in_folder(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) fail_with_errno("open", folder);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(listing.get())) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

Profile read_record_folder(const std::string& folder, SymbolFiles& files) {
  Assembler assembler(files);
  for (const FolderEntry& entry : entries_ending(folder, kRecordEnding)) {
    try {
      assembler.add_record(entry.path);
    } catch (const Error& error) {
      struct stat status{};
      const bool empty = stat(entry.path.c_str(), &status) == 0 && status.st_size == 0;
      assembler.add_unmeasured(format("Process {}: {}.", entry.pid,
                                      empty ? "it had no disk space or address space for its record" : error.what()));
    }
  }
  for (const FolderEntry& entry : entries_ending(folder, kLaunchEnding)) assembler.add_launch(entry);
  return assembler.finish();
}

Profile read_record_file(const std::string& path, SymbolFiles& files) {
  Assembler assembler(files);
  assembler.add_record(path);
  return assembler.finish();
}

Moment read_moment(const std::string& folder) {
  Moment moment = {monotonic_ns()};
  for (const FolderEntry& entry : entries_ending(folder, kRecordEnding)) {
    try {
      const InputFile file(entry.path);
      const auto read = [&](std::uint64_t offset, std::span<std::byte> out) { file.read(offset, out); };
      add_to_moment({entry.path, file.size(), read}, moment);
    } catch (const Error&) {
      continue;  // It is only being made, and holds nothing yet.
    }
  }
  return moment;
}

std::string usual_gap(const Profile& profile) {
  const std::string parts =
      "static data, mapped files, the allocator's own overhead, and memory taken by direct system calls.";
  return profile.totals().peak_rss_bytes > 0 ? "Except in the resident set: stacks, " + parts : "Stacks, " + parts;
}

std::string why_unmeasured(const std::string& program) {
  const std::string path = find_on_path(program);
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), R_OK) == 0) {
    try {
      if (std::string reason = reason_in_file(InputFile(path)); !reason.empty()) return reason;
    } catch (const Error& error) {
      return error.what();
    }
  }
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0)
    return "it runs with another user's rights, and so ignores LD_PRELOAD";
  return "it did not load the probe, or could not write its record";
}

}  // namespace thimble::heap
