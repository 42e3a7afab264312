// Memory that a process holds through a driver: DMA-BUFs and a GPU's. Little of it is in the resident set, but on a
// board where the GPU shares the RAM, all of it is gone from there.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>
#include <vector>

#include "heap/ledger/ledger.h"
#include "heap/proc/proc_files.h"

namespace thimble::heap {

// By the name that a mapping or a descriptor has.
std::optional<DeviceKind> device_kind_of(std::string_view name);

// `mappings` are from smaps, and `descriptors` are the texts in /proc/PID/fdinfo. Largest first.
std::vector<DeviceMemory> device_memory(const std::vector<Mapping>& mappings,
                                        const std::vector<std::string>& descriptors);

// Those of devices, as far as they may be read.
std::vector<std::string> device_descriptors(pid_t pid);

}  // namespace thimble::heap
