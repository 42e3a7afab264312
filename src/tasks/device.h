// The choice of device. It is apart from context.h because only the programs that call open_context() carry the code
// that loads the plug-in.
#pragma once

#include <string_view>

#include "engine/plugin.h"
#include "tasks/context.h"

namespace thimble::tasks {

// Only on the CPU does a budget bound the host's memory, so with one, Device::any stays there.
inline bool tries_gpu(const Settings& settings) {
  return settings.device == Device::cuda || (settings.device == Device::any && settings.budget_bytes == 0);
}

// The part of Settings::budget_bytes that bounds the host: all or none of it.
inline std::size_t host_budget_bytes(const Settings& settings) {
  return tries_gpu(settings) ? 0 : settings.budget_bytes;
}

// A context whose networks run where Settings::device says. A GPU is first checked against the CPU, once in a process.
// If it is missing or wrong, Device::cuda throws, and Device::any gives the CPU's context.
Context open_context(const Settings& settings);

// One on the device of this plug-in, whatever Settings::device is, and with no check.
Context context_on(const engine::Plugin& plugin, const Settings& settings);

}  // namespace thimble::tasks
