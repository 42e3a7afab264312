#include "base/system_limits.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <string_view>
#include <vector>

#include "base/byte_size.h"
#include "base/file.h"
#include "base/function_ref.h"
#include "base/thread_pool.h"

namespace thimble {
namespace {

// Version 1 spells "no limit" as a number near 2^63.
constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 62;

// Holds one line at a time, since smaps and mountinfo can be long. An unreadable file has no lines.
void for_each_line(const std::string& path, FunctionRef<void(std::string_view)> visit) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string line;
  for (char chunk[4096];;) {
    const ssize_t count = read(file.get(), chunk, sizeof chunk);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    for (const char character : std::string_view(chunk, static_cast<std::size_t>(count))) {
      if (character != '\n') {
        line += character;
      } else {
        visit(line);
        line.clear();
      }
    }
  }
  if (!line.empty()) visit(line);
}

// Empty if there are fewer words.
std::string_view word(std::string_view line, int index) {
  for (;; --index) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const std::string_view first = line.substr(0, line.find_first_of(" \t"));
    if (index == 0) return first;
    line.remove_prefix(first.size());
  }
}

std::optional<std::uint64_t> to_number(std::string_view text) {
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

// Nothing if the file is absent, or says "max" or "-1".
std::optional<std::uint64_t> read_number(const std::string& path, int index = 0) {
  std::optional<std::uint64_t> value;
  for_each_line(path, [&](std::string_view line) { value = to_number(word(line, index)); });
  return value;
}

// The size in a line such as "VmRSS:  1234 kB".
std::uint64_t size_in(std::string_view line) { return to_number(word(line, 1)).value_or(0) * kKiB; }

bool list_holds(std::string_view list, std::string_view item) {
  return ("," + std::string(list) + ",").find("," + std::string(item) + ",") != std::string::npos;
}

// mountinfo writes spaces and backslashes in octal.
std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\' && i + 3 < text.size();
    plain +=
        escaped ? static_cast<char>((text[i + 1] - '0') * 64 + (text[i + 2] - '0') * 8 + text[i + 3] - '0') : text[i];
    if (escaped) i += 3;
  }
  return plain;
}

// The folders of the process's cgroup and of those above it, in whichever hierarchy has `controller`.
std::vector<std::string> cgroup_folders(const std::string& root, std::string_view controller) {
  std::optional<std::string> group_v1;
  std::optional<std::string> group_v2;
  for_each_line(root + "/proc/self/cgroup", [&](std::string_view line) {
    line.remove_prefix(line.find(':') + 1);
    const std::string_view controllers = line.substr(0, line.find(':'));
    if (controllers.empty()) group_v2 = line.substr(line.find(':') + 1);
    if (list_holds(controllers, controller)) group_v1 = line.substr(line.find(':') + 1);
  });
  if (!group_v1 && !group_v2) return {};
  const std::string group = (group_v1 ? *group_v1 : *group_v2) + "/";

  std::vector<std::string> folders;
  for_each_line(root + "/proc/self/mountinfo", [&](std::string_view line) {
    const std::string_view file_system = line.substr(std::min(line.find(" - "), line.size()));
    if (word(file_system, 1) != (group_v1 ? "cgroup" : "cgroup2")) return;
    if (group_v1 && !list_holds(word(file_system, 3), controller)) return;
    // A container often has its own group mounted as the top of the hierarchy.
    std::string top = unescape(word(line, 3));
    if (!top.ends_with('/')) top += '/';
    if (!group.starts_with(top)) return;
    const std::string mount_point = root + unescape(word(line, 4));
    for (std::size_t end = top.size() - 1; end != std::string::npos; end = group.find('/', end + 1)) {
      folders.push_back(mount_point + "/" + group.substr(top.size(), end + 1 - top.size()));
    }
  });
  return folders;
}

// Version 1 gives a group's kernel memory as one sum, which is part of its usage. The share of it that is caches of
// names and inodes is taken to be that of the whole machine.
std::uint64_t reclaimable_slab_v1(const std::string& root, const std::string& folder) {
  std::uint64_t reclaimable = 0;
  std::uint64_t all = 0;
  for_each_line(root + "/proc/meminfo", [&](std::string_view line) {
    if (line.starts_with("SReclaimable:")) reclaimable = size_in(line);
    if (list_holds("SReclaimable:,SUnreclaim:,KernelStack:,PageTables:", word(line, 0))) all += size_in(line);
  });
  const auto own = static_cast<double>(read_number(folder + "memory.kmem.usage_in_bytes").value_or(0));
  return all > 0 ? static_cast<std::uint64_t>(own * static_cast<double>(reclaimable) / static_cast<double>(all)) : 0;
}

// What the kernel cannot take back from a group without killing something.
std::uint64_t unreclaimable_bytes(const std::string& root, const std::string& folder) {
  const std::optional<std::uint64_t> usage_v2 = read_number(folder + "memory.current");
  const std::uint64_t usage = usage_v2 ? *usage_v2 : read_number(folder + "memory.usage_in_bytes").value_or(0);
  std::uint64_t caches = usage_v2 ? 0 : reclaimable_slab_v1(root, folder);
  for_each_line(folder + "memory.stat", [&](std::string_view line) {
    const char* keys =
        usage_v2 ? "active_file,inactive_file,slab_reclaimable" : "total_active_file,total_inactive_file";
    if (list_holds(keys, word(line, 0))) caches += to_number(word(line, 1)).value_or(0);
  });
  return usage - std::min(usage, caches);
}

int cores_in_affinity_mask() {
  cpu_set_t sets[8];  // 8,192 processors, the kernel's maximum.
  if (sched_getaffinity(0, sizeof sets, sets) == 0) return CPU_COUNT_S(sizeof sets, sets);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

int default_thread_count() {
  double cores = cores_in_affinity_mask();
  if (const std::optional<double> quota = cgroup_cpu_quota()) cores = std::min(cores, std::ceil(*quota));
  return std::clamp(static_cast<int>(cores), 1, ThreadPool::kMaxThreads);
}

std::optional<MemoryLimit> cgroup_memory_limit(const std::string& root) {
  MemoryLimit tightest{kNoLimit, kNoLimit};
  for (const std::string& folder : cgroup_folders(root, "memory")) {
    const std::uint64_t limit = std::min({read_number(folder + "memory.max").value_or(kNoLimit),
                                          read_number(folder + "memory.high").value_or(kNoLimit),
                                          read_number(folder + "memory.limit_in_bytes").value_or(kNoLimit)});
    if (limit >= kNoLimit) continue;
    tightest.limit_bytes = std::min(tightest.limit_bytes, limit);
    tightest.available_bytes =
        std::min(tightest.available_bytes, limit - std::min(limit, unreclaimable_bytes(root, folder)));
  }
  if (tightest.limit_bytes == kNoLimit) return std::nullopt;
  return tightest;
}

std::optional<double> cgroup_cpu_quota(const std::string& root) {
  std::optional<double> tightest;
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    std::optional<std::uint64_t> quota = read_number(folder + "cpu.max");
    const auto period = quota ? read_number(folder + "cpu.max", 1) : read_number(folder + "cpu.cfs_period_us");
    if (!quota) quota = read_number(folder + "cpu.cfs_quota_us");
    if (!quota || period.value_or(0) == 0) continue;
    const double cores = static_cast<double>(*quota) / static_cast<double>(*period);
    tightest = std::min(cores, tightest.value_or(cores));
  }
  return tightest;
}

ResidentSet resident_set() {
  ResidentSet set;
  for_each_line("/proc/self/status", [&](std::string_view line) {
    if (line.starts_with("VmRSS:")) set.current_bytes = size_in(line);
    if (line.starts_with("VmHWM:")) set.peak_bytes = size_in(line);
    if (line.starts_with("RssAnon:")) set.anonymous_bytes = size_in(line);
  });
  return set;
}

MappedSet mapped_set() {
  MappedSet set;
  bool is_readable_file = false;
  for_each_line("/proc/self/smaps", [&](std::string_view line) {
    // A mapping opens with "start-end permissions offset device inode path", and then has lines of "Key: value".
    // One that is shared and writable is no code, but such as the sparse record of `thimble mem run`.
    if (!word(line, 0).ends_with(':'))
      is_readable_file = word(line, 1).starts_with('r') && word(line, 1) != "rw-s" && word(line, 4) != "0";
    if (is_readable_file && line.starts_with("Size:")) set.untouched_file_bytes += size_in(line);
    if (!line.starts_with("Rss:")) return;
    set.resident_bytes += size_in(line);
    if (is_readable_file) set.untouched_file_bytes -= size_in(line);
  });
  return set;
}

void keep_heap_small() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 64 * 1024);
  mallopt(M_ARENA_MAX, 1);
#endif
}

void release_free_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace thimble
