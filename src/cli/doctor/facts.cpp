#include <gnu/libc-version.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "base/pages.h"
#include "base/system_limits.h"
#include "cli/doctor/findings.h"

namespace thimble::cli {
namespace {

// Empty if it cannot be read.
std::string text_of(const char* path) {
  try {
    return read_text_file(path, 16 * kMiB);
  } catch (const Error&) {
    return "";
  }
}

// From the first line of the form `key: value` or `key="value"`.
std::string value_in(const std::string& text, std::string_view key) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key)) continue;
    const std::size_t sign = line.find_first_not_of(" \t", key.size());
    if (sign == std::string::npos || (line[sign] != ':' && line[sign] != '=')) continue;
    const std::size_t first = line.find_first_not_of(" \t\"", sign + 1);
    return first == std::string::npos ? "" : line.substr(first, line.find_last_not_of(" \"") + 1 - first);
  }
  return "";
}

std::string first_line_of(const char* path) {
  const std::string text = text_of(path);
  return text.substr(0, text.find_first_of(std::string_view("\n\0", 2)));
}

// x86 lists over a hundred, and only those of vectors matter here.
std::string features_in(const std::string& cpu) {
  std::string features = value_in(cpu, "Features");
  std::istringstream flags(value_in(cpu, "flags"));
  for (std::string flag; flags >> flag;) {
    for (const char* start : {"sse4", "avx", "fma", "f16c", "bmi", "amx", "hypervisor"}) {
      if (flag.starts_with(start)) features += (features.empty() ? "" : " ") + flag;
    }
  }
  return features;
}

std::string limit_on(int resource, bool is_bytes) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return "no limit";
  return is_bytes ? format_byte_size(limit.rlim_cur) : std::to_string(limit.rlim_cur);
}

Findings without_blanks(Findings findings) {
  std::erase_if(findings, [](const Finding& each) { return each.text.empty(); });
  return findings;
}

}  // namespace

Findings system_facts() {
  utsname kernel{};
  uname(&kernel);
  const std::string cpu = text_of("/proc/cpuinfo");
  const std::string part = value_in(cpu, "CPU part");
  Findings facts{
      {"thimble", THIMBLE_VERSION ", built with " THIMBLE_COMPILER},
      {"distribution", value_in(text_of("/etc/os-release"), "PRETTY_NAME")},
      {"kernel", format("{} on {}, with pages of {}", kernel.release, kernel.machine, format_byte_size(page_bytes()))},
      {"glibc", gnu_get_libc_version()},
      {"board", first_line_of("/proc/device-tree/model")},
      {"Jetson Linux", first_line_of("/etc/nv_tegra_release")},
      {"NVIDIA driver", first_line_of("/proc/driver/nvidia/version")},
      {"CPU", part.empty() ? value_in(cpu, "model name")
                           : format("implementer {}, part {}", value_in(cpu, "CPU implementer"), part)},
      {"CPU features", features_in(cpu)}};
  // By name, since others hold secrets.
  for (const char* name :
       {"THIMBLE_TARGET", "THIMBLE_FFMPEG", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "LD_PRELOAD"}) {
    if (const char* value = std::getenv(name)) facts.push_back({name, format("\"{}\"", value)});
  }
  return without_blanks(std::move(facts));
}

Findings limit_facts() {
  const std::optional<MemoryLimit> group = cgroup_memory_limit();
  const std::optional<double> quota = cgroup_cpu_quota();
  return without_blanks(
      {{"cores", format("{} of {}", default_thread_count(), sysconf(_SC_NPROCESSORS_ONLN))},
       {"cgroup's cores", quota ? format("{:.2f}", *quota) : "no quota"},
       {"memory", format_byte_size(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_bytes())},
       {"cgroup's memory", group ? format("{}, of which {} is available", format_byte_size(group->limit_bytes),
                                          format_byte_size(group->available_bytes))
                                 : "no limit"},
       {"address space", limit_on(RLIMIT_AS, true)},
       {"open files", limit_on(RLIMIT_NOFILE, false)},
       {"ptrace_scope", first_line_of("/proc/sys/kernel/yama/ptrace_scope")}});
}

}  // namespace thimble::cli
