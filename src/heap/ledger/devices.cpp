// The keys are those of the kernel's filesystems/proc.rst, for DMA-BUFs, and gpu/drm-usage-stats.rst.
#include "heap/ledger/devices.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "base/byte_size.h"
#include "base/error.h"
#include "heap/ledger/shares.h"
#include "heap/profile/record_folder.h"

namespace thimble::heap {
namespace {

// The sum over a DRM client's regions of the keys that begin with `start`.
std::uint64_t drm_bytes(std::string_view text, std::string_view start) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; (at = text.find(start, at)) != std::string_view::npos; at += start.size()) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    const std::uint64_t unit = line.ends_with("KiB") ? kKiB : line.ends_with("MiB") ? kMiB : 1;
    sum += number_field_of(line, line.substr(0, line.find(':'))) * unit;
  }
  return sum;
}

class Devices {
 public:
  void add_descriptor(std::string_view text) {
    if (const std::string_view exporter = field_of(text, "exp_name"); !exporter.empty()) {
      DeviceMemory& buffers = row(DeviceKind::kDmaBuffer, std::string(exporter));
      const std::uint64_t inode = number_field_of(text, "ino");
      if (inode == 0 || buffer_rows_.try_emplace(inode, &buffers).second)
        buffers.held_bytes += number_field_of(text, "size");
    } else if (const std::string_view driver = field_of(text, "drm-driver"); !driver.empty()) {
      if (!clients_.insert(format("{} {}", field_of(text, "drm-pdev"), field_of(text, "drm-client-id"))).second) return;
      // The second is the older name of the first.
      const std::uint64_t bytes = std::max(drm_bytes(text, "drm-resident-"), drm_bytes(text, "drm-memory-"));
      row(DeviceKind::kGpu, std::string(driver)).held_bytes += bytes;
    }
  }

  void add_mapping(const Mapping& mapping) {
    const std::optional<DeviceKind> kind = device_kind_of(mapping.name);
    if (!kind) return;
    const auto buffer = *kind == DeviceKind::kDmaBuffer ? buffer_rows_.find(mapping.inode) : buffer_rows_.end();
    DeviceMemory& device = buffer != buffer_rows_.end() ? *buffer->second : row(*kind, mapping.name);
    device.mapped_bytes += mapping.end - mapping.begin;
    device.resident_bytes += bytes_of(mapping.fields, "Rss");
  }

  std::vector<DeviceMemory> finish() const {
    std::vector<DeviceMemory> devices;
    const auto size = [](const DeviceMemory& device) { return std::max(device.held_bytes, device.mapped_bytes); };
    for (const auto& [key, device] : rows_) {
      if (size(device) > 0) devices.push_back(device);
    }
    std::ranges::stable_sort(devices, std::greater(), size);
    return devices;
  }

 private:
  DeviceMemory& row(DeviceKind kind, const std::string& name) {
    return rows_.try_emplace({kind, name}, DeviceMemory{kind, name}).first->second;
  }

  std::map<std::pair<DeviceKind, std::string>, DeviceMemory> rows_;
  std::map<std::uint64_t, DeviceMemory*> buffer_rows_;  // By inode: a buffer may have several descriptors.
  std::set<std::string> clients_;
};

}  // namespace

std::optional<DeviceKind> device_kind_of(std::string_view name) {
  if (name.starts_with("/dmabuf") || name.starts_with("anon_inode:dmabuf")) return DeviceKind::kDmaBuffer;
  for (const char* start :
       {"/dev/nvidia", "/dev/nvmap", "/dev/nvhost", "/dev/nvgpu", "/dev/dri/", "/dev/kfd", "/dev/mali", "/dev/kgsl",
        "/dev/galcore", "anon_inode:i915.gem", "/i915 (deleted)", "/drm mm object"}) {
    if (name.starts_with(start)) return DeviceKind::kGpu;
  }
  const bool is_memory =
      name.starts_with("/dev/shm/") || name.starts_with("/dev/zero") || name.starts_with("/dev/hugepages/");
  return name.starts_with("/dev/") && !is_memory ? std::optional(DeviceKind::kOther) : std::nullopt;
}

std::vector<DeviceMemory> device_memory(const std::vector<Mapping>& mappings,
                                        const std::vector<std::string>& descriptors) {
  Devices devices;
  for (const std::string& text : descriptors) devices.add_descriptor(text);
  for (const Mapping& mapping : mappings) devices.add_mapping(mapping);
  return devices.finish();
}

std::vector<std::string> device_descriptors(pid_t pid) {
  const std::string folder = format("/proc/{}/fd", pid);
  std::vector<std::string> texts;
  if (access(folder.c_str(), R_OK) != 0) return texts;
  for (const std::string& number : names_in_folder(folder)) {
    char target[PATH_MAX];
    const ssize_t length = readlink((folder + "/" + number).c_str(), target, sizeof target);
    if (length <= 0 || !device_kind_of({target, static_cast<std::size_t>(length)})) continue;
    texts.push_back(read_proc_file_if_there(pid, "fdinfo/" + number));
  }
  return texts;
}

}  // namespace thimble::heap
